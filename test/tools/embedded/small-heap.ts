// A server in a process of its own, so that a test can limit its heap.
import { EmbeddedNacos } from '../../../tools/embedded/index.js';

const auth = process.argv[3] ? { username: 'nacos', password: process.argv[3] } : undefined;
const server = await EmbeddedNacos.start({ dir: process.argv[2], auth, timings: { fileSettleMs: 20 } });
console.log(`Listening on ${server.serverAddr}.`);
