// The generated app and its tests name no host to listen on, which means every interface. This makes it 127.0.0.1.
const { Server } = require('node:net');

// oxlint-disable-next-line typescript/unbound-method -- It is called with `call` below.
const { listen } = Server.prototype;
Server.prototype.listen = function (port, ...rest) {
  const lacksHost = /^\d+$/.test(port) && typeof rest[0] !== 'string';
  return lacksHost ? listen.call(this, port, '127.0.0.1', ...rest) : listen.call(this, port, ...rest);
};
