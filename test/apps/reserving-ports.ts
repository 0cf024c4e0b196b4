import { reservePort } from '../support/ports.js';

const ports = [];
for (let count = 0; count < 100; count++) ports.push(await reservePort());
console.log(JSON.stringify(ports));
// Holds them until the test ends this process.
process.stdin.resume();
