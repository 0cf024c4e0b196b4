// Refuses each upload as Tomcat does: it answers after the first bytes, and closes with the rest unread.
import { type AddressInfo, createServer } from 'node:net';

const REPLY = 'HTTP/1.1 413 Payload Too Large\r\nConnection: close\r\nContent-Length: 9\r\n\r\ntoo large';
const server = createServer((socket) => {
  socket.on('error', () => undefined).once('data', () => socket.pause().write(REPLY, () => socket.destroy()));
});
server.listen(0, '127.0.0.1', () => console.log(`port ${(server.address() as AddressInfo).port}`));
