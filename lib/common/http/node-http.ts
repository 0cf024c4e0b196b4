/** Not imported: from Node 22 on, an ES import of it reads its `WebSocket`, and so loads all of undici at the start. */
export const nodeHttp = process.getBuiltinModule('node:http');
