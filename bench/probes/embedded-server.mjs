import { pathToFileURL } from 'node:url';
import { setup } from '../support/setup.mjs';

const { EmbeddedNacos } = await import(new URL('../tools/embedded/index.js', pathToFileURL(setup.entry)));
const nacos = await EmbeddedNacos.start({ port: 0 });

export const connection = () => ({ serverAddr: nacos.serverAddr, username: undefined, password: undefined });
