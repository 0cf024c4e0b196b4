import { homedir, tmpdir } from 'node:os';
import { describe, expect, test } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { NacosValue } from '../../lib/index.js';
import { setEnv } from '../support/cleanup.js';
import { boot, failureOf } from './support.js';
import { liveValuesOf } from './values-support.js';

describe('a placeholder that resolves to nothing', () => {
  const documents = { 'orders.yaml': 'jwt: {secret: "${JWT_SECRET}", issuer: shop}\nheader: Bearer ${jwt.secret}' };
  const named = /"(jwt.secret|header)" needs the placeholder "\$\{JWT_SECRET\}"/;

  test('fails the reads that meet it, and no others', async () => {
    const { config } = await boot(documents);

    for (const key of ['jwt.secret', 'jwt', 'header', '']) expect(() => config.get(key)).toThrow(named);
    expect(() => config.getString('jwt.secret', 'fallback')).toThrow(named);
    expect(() => config.read('jwt', z.object({ secret: z.string().min(8).catch('x') }))).toThrow(named);
    expect(() => config.read('', z.object({ jwt: z.unknown() }))).toThrow(named);
    expect(config.read('jwt', z.object({ issuer: z.string() }))).toEqual({ issuer: 'shop' });
  });

  test('fails the start of an app that binds it, or whose schema has it', async () => {
    @Injectable()
    class Auth {
      @NacosValue('jwt.secret', { default: 'x' }) secret!: string;
    }
    const schema = z.object({ jwt: z.object({ secret: z.string().min(8) }) });

    expect((await failureOf(boot(documents, {}, { providers: [Auth] }))).message).toMatch(named);
    expect((await failureOf(boot(documents, { config: { schema } }))).message).toMatch(named);
  });

  test('is named as it was typed, with no value in it', async () => {
    const { live } = await liveValuesOf({ 'a.yaml': 'token: s3cr3t\nuser: ${users.${token}}' });

    expect(() => live.get('user')).toThrow('"${users.${token}}"');
  });
});

test('text stays text after a backslash, below config.literal, and in the single quotes of a .env file', async () => {
  const { live } = await liveValuesOf(
    {
      'a.yaml':
        'name: Ann\nescaped: \\${name} is ${name}\nsmsTemplates: {hi: "Hi ${name} \\\\${x}"}\ncopy: ${sms-templates.hi}',
      'b.properties': 'one=\\${name}\ntwo=\\\\${name}',
      '.env': 'SINGLE=\'${name}\'\nDOUBLE="${name}"',
    },
    { literal: ['sms-templates'] },
  );

  expect(live.get('')).toEqual({
    name: 'Ann',
    escaped: '${name} is Ann',
    smsTemplates: { hi: 'Hi ${name} \\${x}' },
    copy: 'Hi ${name} \\${x}',
    one: '${name}',
    two: '${name}',
    SINGLE: '${name}',
    DOUBLE: 'Ann',
  });
});

test('a .env file answers the placeholders of the documents above it', async () => {
  const { live } = await liveValuesOf({
    '.env': 'SHOP_PORT=3000\nDB_HOST=${DB_HOST:-db.example.test}',
    'a.yaml': 'shop-port: ${SHOP_PORT:8080}\ndb.url: pg://${DB_HOST}',
  });

  expect([live.getNumber('shop-port'), live.get('db.url')]).toEqual([3000, 'pg://db.example.test']);
});

test("the JVM's standard properties are known, after the keys and before a default", async () => {
  const { live } = await liveValuesOf({
    'a.yaml':
      'audit: ${user.home}/audit\ntmp: ${java.io.tmpdir:/x}\nuser.name: ann\nwho: ${user.name}\npid: ${PID}\nuser.dir: ${user.dir}',
  });

  expect(['audit', 'tmp', 'who', 'pid', 'user.dir'].map((key) => live.get(key))).toEqual([
    `${homedir()}/audit`,
    tmpdir(),
    'ann',
    String(process.pid),
    process.cwd(),
  ]);
});

test("Spring Cloud's names are answered by the options", async () => {
  const content =
    'a: ${spring.cloud.nacos.server-addr}\nb: ${spring.cloud.nacos.config.group}\nc: ${spring.cloud.client.ip-address}\nd: ${spring.cloud.nacos.username:none}';
  const { config, nacos } = await boot(
    { 'orders.yaml': content },
    { naming: { register: { ip: '127.0.0.9', auto: false } } },
  );

  expect(config.get('')).toEqual({ a: nacos.serverAddr, b: 'DEFAULT_GROUP', c: '127.0.0.9', d: 'none' });
});

describe('true and false', () => {
  test('are booleans wherever they could not have been quoted', async () => {
    setEnv({ SHOUTED: 'FALSE' });
    const { live } = await liveValuesOf({
      'a.yaml':
        'y:\n  a: ${FLAG:false}\n  b: ${SHOUTED}\n  c: ${switch}\nswitch: off\nq: {a: "${FLAG:false}", b: "false"}',
      'b.properties': 'p.a=false\np.b=False \np.c=${FLAG:false}\nq.c=off',
      'c.xml': '<x a="false"><b>false</b><c>${FLAG:false}</c></x>',
      '.env': 'e.a=false\ne.b=${FLAG:-false}\ne.c="FALSE" # note',
    });

    for (const key of ['y', 'p', 'x', 'e']) expect(live.get(key)).toEqual({ a: false, b: false, c: false });
    expect(live.get('q')).toEqual({ a: 'false', b: 'false', c: 'off' });
    expect([live.getString('p.b'), live.read('p.a', z.string())]).toEqual(['False ', 'false']);
  });

  test('reach a property whose type the compiler did not record', async () => {
    @Injectable()
    class Flags {
      @NacosValue('flag') flag!: boolean | string | undefined;
    }
    const { app } = await boot({ 'orders.yaml': 'flag: ${FLAG:false}' }, {}, { providers: [Flags] });

    expect(app.get(Flags).flag).toBe(false);
  });
});

test('get converts to the type of its fallback', async () => {
  const { config } = await boot({ 'orders.yaml': 'port: "8080"\nflag: "off"\nempty:\nword: lots\nn: 5' });

  expect([config.get('port', 1), config.get('flag', true), config.get('empty', 7), config.get('n', 'x')]).toEqual([
    8080,
    false,
    7,
    '5',
  ]);
  expect(() => config.get('word', 1)).toThrow('"word" in orders.yaml must be a number');
});

describe('a repeated XML element', () => {
  const xml = (first: string) => `<db><host>${first}</host><port>1</port><host>b</host></db>`;

  test('is its last use, or all of them in a list', async () => {
    const { live } = await liveValuesOf({ 'a.xml': xml('${NAME:a}') });

    expect([live.get('db'), live.get('db.host[0]')]).toEqual([{ host: 'b', port: '1' }, 'a']);
    expect(live.bind({ key: 'db.host', owner: '', type: [String] }).value).toEqual(['a', 'b']);
    expect(live.read('db', z.object({ host: z.array(z.string()) }))).toEqual({ host: ['a', 'b'] });
    expect(live.read('db', z.object({ host: z.string() }))).toEqual({ host: 'b' });
  });

  test('with children gives a list of maps, also when it is there only once', async () => {
    const schema = z.array(z.object({ id: z.number(), tag: z.array(z.string()) }));
    const { live, edit } = await liveValuesOf({
      'a.xml': '<r><s id="1"><tag>a</tag><tag>b</tag></s><s id="2"><tag>c</tag></s></r>',
    });

    expect(live.get('r.s')).toEqual({ id: '2', tag: 'c' });
    expect(live.read('r.s', schema)).toEqual([
      { id: 1, tag: ['a', 'b'] },
      { id: 2, tag: ['c'] },
    ]);
    await edit('<r><s id="3"><tag>d</tag></s></r>');
    expect(live.read('r.s', schema)).toEqual([{ id: 3, tag: ['d'] }]);
  });

  test('tells of an edit to an earlier use', async () => {
    const { live, edit } = await liveValuesOf({ 'a.xml': xml('a') });
    const heard: unknown[] = [];
    live.changes$.subscribe((changes) => heard.push(...changes));
    await edit(xml('c'));

    expect(heard).toEqual([{ key: 'db.host[0]', type: 'modified', oldValue: 'a', newValue: 'c' }]);
  });
});
