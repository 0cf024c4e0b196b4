import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { parseClusterConf, parseEndpointReply } from '../../../lib/transport/server-list/list-text.js';
import { addressOf, parseServers, withDefaultPort } from '../../../lib/transport/server-list/server.js';
import { startApp } from '../../support/app.js';

// These apps ask for nothing and close before the first probe, so they dial no address.
const listOf = async (serverAddr: string | string[]) => (await startApp({ serverAddr })).servers.getServers();

describe('serverAddr', () => {
  const [a, b] = [
    { host: 'a', port: 1 },
    { host: 'b', port: 2 },
  ];

  it.each([
    ['localhost', [{ host: 'localhost', port: 8848 }]],
    [' Nacos.Example.COM:80\r\n', [{ host: 'nacos.example.com', port: 80 }]],
    ['a:1, b:2', [a, b]],
    ['a:1;b:2;', [a, b]],
    ['a：1，b：2', [a, b]],
    ['a:1\nb:2 A:1', [a, b]],
    [
      ['a:1', 'b:2,a:1'],
      [a, b],
    ],
    ['[::1], [0:0:0:0:0:0:0:1]:8848', [{ host: '::1', port: 8848 }]],
    ['http://a/', [{ host: 'a', port: 80, secure: false }]],
    ['HTTPS://a', [{ host: 'a', port: 443, secure: true }]],
    ['https://a:1/x/nacos/', [{ ...a, secure: true, contextPath: '/x/nacos' }]],
  ])('takes %j', async (serverAddr, servers) => {
    expect(await listOf(serverAddr)).toEqual(servers);
  });

  it.each([
    ['a:1,b:x', '"b:x" needs a port from 1 to 65535'],
    ['a:', '"a:" needs a port'],
    ['a:0', '"a:0" needs a port'],
    ['a:65536', '"a:65536" needs a port'],
    ['a:1:2', '"a:1:2" needs a port'],
    ['10.0.0.1 8848', '"8848" has no valid host'],
    ['10.0.0.256', '"10.0.0.256" has no valid host'],
    ['[fe80::1%eth0]:1', 'has no valid host'],
    ['::1', '"::1" needs brackets'],
    ['grpc://a:9848', 'must start with http://, https:// or the host'],
    ['a:1/../x', 'has a path that is no context path'],
    ['http://nacos:hunter,2@a', 'an address has a user name or password in it.'],
    [' , ', 'has no address'],
  ])('fails at once, by name, on %j', async (serverAddr, problem) => {
    const error = await listOf(serverAddr).catch((thrown) => thrown);

    expect(error).toMatchObject({ code: 'INVALID_OPTIONS', message: expect.stringContaining(problem) });
    expect(error.message).toMatch(/^The option serverAddr (?!.*hunter)/);
  });
});

describe('the text of a list', () => {
  const readers = {
    option: (text: string) => parseServers(text),
    file: (text: string) => withDefaultPort(parseClusterConf(text), 8848),
    reply: parseEndpointReply,
  };
  const host = fc.oneof(fc.ipV4(), fc.domain(), fc.constantFrom('[::1]', '[2001:db8::7]', 'localhost'));
  const port = fc.option(fc.integer({ min: 1, max: 65_535 }));

  it('gives the same servers however it is typed and saved', () => {
    const separator = fc.constantFrom(',', ' , ', ';', '，', '\n', '\r\n', '\r', '\t', '\n \n');
    const entry = fc.record({ host, port, upper: fc.boolean(), separator, remark: fc.string() });
    const property = fc.property(fc.array(entry, { minLength: 1 }), fc.constantFrom('', '\uFEFF'), (entries, start) => {
      const expected = [...new Set(entries.map((each) => `${each.host}:${each.port ?? 8848}`))];
      const typed = entries.map(
        (each) => (each.upper ? each.host.toUpperCase() : each.host) + (each.port ? `:${each.port}` : ''),
      );
      const plain = start + typed.map((text, index) => text + entries[index].separator).join('');
      const remarked = start + typed.map((text, index) => `${text}?raft_port=7#${entries[index].remark}\n`).join('');

      for (const read of Object.values(readers)) expect(read(plain).map(addressOf)).toEqual(expected);
      expect(readers.file(remarked).map(addressOf)).toEqual(expected);
    });
    fc.assert(property, { seed: 4 });
  });

  it('is refused, or gives only addresses that a URL reads back the same', () => {
    const piece = fc.constantFrom(...'a1.:/[]-_%\\ ,'.split(''), 'http://', '::1', '10.0.0.1', '0x', ':80', 'é');
    let accepted = 0;
    const property = fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
      let servers;
      try {
        servers = parseServers(pieces.join(''));
      } catch (error) {
        return expect((error as Error).message).toMatch(/^".*" (needs|has|must)/);
      }
      accepted += servers.length;
      for (const address of servers.map(addressOf)) expect(new URL(`tcp://${address}`).host).toBe(address);
    });
    fc.assert(property, { seed: 4, numRuns: 1000 });
    expect(accepted).toBeGreaterThan(30);
  });

  it.each([
    ['10.0.0.1:8848 primary', 'in line 1, "primary" needs a line of its own'],
    ['a\n\nNacos servers', 'in line 3, "nacos" needs a line of its own'],
    [Buffer.from('a:1', 'utf16le').toString(), 'not UTF-8'],
  ])('in a file is refused for %j', (text, problem) => {
    expect(() => readers.file(text)).toThrow(problem);
  });

  it('is read in linear time at the size limit', () => {
    for (const unit of ['a', 'a.', '?', '/a', ' ', '1.']) {
      expect(() => readers.file(`${unit.repeat(1024 ** 2 / unit.length)}\n!`)).toThrow('in line');
    }
  });
});
