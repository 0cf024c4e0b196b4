import { describe, expect, test } from '@jest/globals';
import { Server, ServerCredentials, status as grpcStatus } from '@grpc/grpc-js';
import { type INestApplicationContext, Injectable } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { inspect } from 'node:util';
import { z } from 'zod';
import * as library from '../../../lib/index.js';
import type { Payload } from '../../../lib/transport/protocol/payload.codec.js';
import { STREAM_METHOD, UNARY_METHOD } from '../../support/grpc-methods.js';
import { nacosNest } from '../../tools/cli/support.js';
import { closeAfterTest, moduleOf, QUICK, startApp, startNacos, TRANSPORTS } from '../../support/app.js';
import { certificates } from '../../support/certificates.js';
import { cleanup } from '../../support/cleanup.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { RecordingLog } from '../../support/recording-log.js';
import { failure, type HttpCall, scriptedGrpc, scriptedHttp } from '../../support/scripted-nacos.js';
import { collect, eventually } from '../../support/wait.js';
import { startPrometheus } from './prometheus.js';

const { ConfigManager, NacosHealthIndicator, NacosModule, NacosStatus, NacosValue, NamingService, OnConfigChange } =
  library;

// Each has the mark at both ends, so that a part of one, or an encoded one, is found too.
const PASSWORD = 'PLANTED+pass/word=PLANTED';
const TOKEN = 'PLANTED.to+k/en=.PLANTED';
const VALUE = 'PLANTEDvaluePLANTED';
const CONTENT = `db:\n  note: "it's"\n  password: ${VALUE}\n`;
/** The embedded server's tokens are JWTs. */
const LEAK = /PLANTED|eyJhbGci|PRIVATE KEY/i;

/** Collects all that an operator or a log collector could come to see. */
class Evidence {
  readonly log = new RecordingLog();
  readonly codes = new Set<string>();
  private readonly texts: string[] = [];

  add(value: unknown) {
    this.texts.push(inspect(value, { depth: 10, maxArrayLength: null, maxStringLength: null }));
  }

  async failureOf(action: () => unknown) {
    const error: any = await (async () => action())().then(
      () => Promise.reject(new Error(`This did not fail: ${action.toString()}`)),
      (thrown) => thrown,
    );
    this.codes.add(error.code);
    this.texts.push(inspect(error, { depth: Infinity, showHidden: true }), JSON.stringify(error));
  }

  addApp(app: INestApplicationContext) {
    this.add([app.get(NacosStatus).report(), app.get(NacosHealthIndicator).isHealthy()]);
    const { ServerListManager, ReplicaManager, NacosRegistration, NacosHttpService, NacosGrpcResolver } = library;
    const providers = [ConfigManager, NamingService, ServerListManager, ReplicaManager, NacosRegistration];
    for (const type of [...providers, NacosHttpService, NacosGrpcResolver, NacosStatus, NacosHealthIndicator]) {
      this.add(app.get(type));
      this.texts.push(JSON.stringify(app.get(type)));
    }
  }

  get leak() {
    const all = [...this.texts, this.log.text].join('\n');
    const at = all.search(LEAK);
    return at === -1 ? undefined : all.slice(Math.max(0, at - 200), at + 80);
  }
}

@Injectable()
class Database {
  @NacosValue('db.password') readonly password!: string;
  @NacosValue('db.pool', { default: 1 }) readonly pool!: number;

  constructor(readonly config: library.ConfigManager) {}

  @OnConfigChange('db')
  reconnect([change]: library.ConfigChange[]) {
    throw new Error(`cannot connect with ${String(change!.newValue)}`);
  }
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a start, edits, refusals and an outage show no secret', async () => {
    const evidence = new Evidence();
    const { log } = evidence;
    const scrape = await startPrometheus();
    const login = { username: 'app', password: PASSWORD };
    const users = [{ ...login, permissions: [{ access: 'rw' as const }] }];
    const nacos = await startNacos({ auth: { username: 'nacos', password: 'admin', users } });
    const proxy = await FaultProxy.start(nacos);
    const schema = z.object({
      db: z.looseObject({
        mode: z
          .string()
          .refine(() => false, { error: (issue) => `bad ${String(issue.input)}` })
          .optional(),
      }),
    });
    const filters = [
      {
        afterRead: (text: string) =>
          text.includes('poison') ? Promise.reject(new Error(`cannot read ${text}`)) : text,
      },
    ];
    const { client } = await certificates();
    const options = {
      serverAddr: proxy.serverAddr,
      transport,
      ...login,
      tls: { ...client, passphrase: PASSWORD, grpc: false, http: false },
      requestTimeoutMs: 1500,
      intervals: { ...QUICK, healthCheckMs: 40 },
      config: { imports: ['db.yaml'], schema, filters, defaults: { fallback: VALUE } },
    };
    const start = (more: object) => startApp({ ...options, ...more }, { log, providers: [Database] });
    const badEdits = [
      `db: { password: "${VALUE}`,
      `db: { password: !!${VALUE} x }`,
      `db: { password: *${VALUE} }`,
      `db: { password: x, pool: ${VALUE} }`,
      `db: { password: x, mode: ${VALUE} }`,
      `db: { password: "${VALUE}\${db.password}" }`,
      `db: { password: ${VALUE} } # poison`,
    ];

    await evidence.failureOf(() => start({}));
    await evidence.failureOf(() => start({ password: `${PASSWORD}?` }));
    await evidence.failureOf(() => start({ password: [PASSWORD] }));
    await evidence.failureOf(() => start({ serverAddr: `http://app:${PASSWORD}@127.0.0.1:1` }));
    await evidence.failureOf(() => start({ namespace: 'forbidden' }));
    const credentials = () => Promise.reject(new Error(PASSWORD));
    await evidence.failureOf(() => start({ username: undefined, password: undefined, credentials }));
    for (const [dataId, content] of [
      ['a.json', `{"a": ${VALUE}}`],
      ['a.xml', `<a><${VALUE}></a>`],
      ['a.properties', `a=\\u${VALUE}`],
      ['db.yaml', badEdits[3]],
    ]) {
      await nacos.publish(dataId!, content!);
      await evidence.failureOf(() => start({ config: { imports: [dataId] } }));
    }

    await nacos.publish('db.yaml', CONTENT);
    const replicas = { members: ['127.0.0.1'], secret: PASSWORD };
    const root = moduleOf({ imports: [NacosModule.forRoot({ ...options, replicas })], providers: [Database] });
    const app = closeAfterTest(await NestFactory.create(root, { logger: log }));
    await app.listen(0, '127.0.0.1');
    const [config, naming, status] = [app.get(ConfigManager), app.get(NamingService), app.get(NacosStatus)];
    const stream = collect(status.status$);
    collect(config.watchConfig('db.yaml'));
    await naming.registerInstance('orders', { ip: '127.0.0.1', port: 1 });
    expect(app.get(Database).password).toBe(VALUE);
    for (const edit of badEdits) {
      await nacos.publish('db.yaml', edit);
      const { md5 } = (await config.getDocument('db.yaml').catch(() => undefined)) ?? {};
      await eventually(() => {
        const { rejection } = status.report().documents[0]!;
        return md5 ? rejection?.md5 === md5 : rejection?.code === 'FILTER_FAILED';
      });
      evidence.add(status.report());
    }
    await nacos.publish('db.yaml', `db: { password: ${VALUE}2 }`);
    await eventually(() => log.text.includes('Database.reconnect failed'));
    for (const read of ['getNumber', 'getBoolean', 'getDuration'] as const)
      await evidence.failureOf(() => config[read]('db.password'));
    await evidence.failureOf(() => config.read('db', z.object({ password: z.enum(['a']) })));
    await evidence.failureOf(() => config.publishConfig('db.yaml', CONTENT, { casMd5: '0' }));
    await evidence.failureOf(() => config.publishConfig('db.yaml', CONTENT, { namespace: 'forbidden' }));
    await evidence.failureOf(() => config.publishConfig('db.yaml', VALUE.repeat(600_000)));
    await evidence.failureOf(() => config.publishConfig('cipher-db.yaml', CONTENT));
    nacos.revokeTokens();
    await config.getConfig('db.yaml');
    evidence.addApp(app);
    evidence.add([app.get(Database), await naming.balancer('orders'), app.get(library.ReplicaManager).members]);

    proxy.silence();
    const unanswered = evidence.failureOf(() => config.publishConfig('db.yaml', CONTENT));
    await new Promise(setImmediate);
    evidence.addApp(app);
    await proxy.refuse();
    await unanswered;
    evidence.addApp(app);
    evidence.add([await scrape(), stream.values]);
    await app.close();
    await evidence.failureOf(() => config.publishConfig('db.yaml', CONTENT));

    expect(evidence.leak).toBeUndefined();
    expect([...evidence.codes].sort()).toEqual(
      'CAS_CONFLICT CLOSED DOCUMENT_INVALID DOCUMENT_NOT_FOUND FILTER_FAILED FORBIDDEN INVALID_OPTIONS LIMIT_EXCEEDED LOGIN_FAILED UNAVAILABLE VALUE_INVALID'.split(
        ' ',
      ),
    );
  });

  test.each([400, 403, 500])('a server that quotes each request in its %i shows no secret', async (code) => {
    const evidence = new Evidence();
    const scrape = await startPrometheus();
    const quoting = ({ request, params, response }: HttpCall) =>
      response.writeHead(code).end(echoOf({ ...Object.fromEntries(params), token: request.headers.authorization }));
    const http = await scriptedHttp({
      '/login': quoting,
      '/configs': quoting,
      '/listener': quoting,
      '/instance': quoting,
      '/list': quoting,
    });
    const echo = (body: object, { headers }: Payload) =>
      failure(code, echoOf({ ...body, token: headers?.accessToken }));
    const requests = [
      'ConfigQuery',
      'ConfigPublish',
      'ConfigRemove',
      'ConfigBatchListen',
      'Instance',
      'BatchInstance',
      'ServiceQuery',
      'SubscribeService',
      'ServiceList',
    ];
    const grpc = await scriptedGrpc(Object.fromEntries(requests.map((name) => [`${name}Request`, echo])));
    const { serverAddr } = http;
    const { grpcPort } = grpc.options;
    const options = { serverAddr, grpcPort, transport, username: 'app', password: PASSWORD, cacheDir: false as const };

    for (const acceptsLogin of [false, true]) {
      if (acceptsLogin) http.routes['/login'] = () => ({ accessToken: TOKEN });
      const { app, config, naming } = await startApp(options, { log: evidence.log });
      const watches = [collect(config.watchConfig('db.yaml')), collect(naming.watch('stock'))];
      await evidence.failureOf(() => config.getConfig('db.yaml'));
      await evidence.failureOf(() => config.publishConfig('db.yaml', CONTENT));
      await evidence.failureOf(() => config.removeConfig('db.yaml'));
      await evidence.failureOf(() => naming.getAllInstances('stock'));
      await evidence.failureOf(() => naming.getServices());
      evidence.add(await naming.registerInstance('orders', { ip: '127.0.0.1', port: 1 }).catch((error) => error));
      evidence.addApp(app);
      evidence.add([await scrape(), watches.map(({ error }) => error)]);
      await app.close();

      const flags = `-s ${serverAddr} --grpc-port ${grpcPort} --transport ${transport} --username app --password ${PASSWORD}`;
      for (const command of ['doctor -a app', 'config publish db.yaml', 'instances stock']) {
        const { code: exitCode, stdout, stderr } = await nacosNest(`${command} ${flags}`, { stdin: CONTENT });
        expect(exitCode).not.toBe(0);
        evidence.add([stdout, stderr]);
      }
    }

    const published =
      transport === 'grpc'
        ? grpc.received('ConfigPublishRequest')
        : http.received('/configs').map(({ params, request }) => [...params, request.headers]);
    expect(JSON.stringify(published)).toContain(VALUE);
    expect(JSON.stringify(published)).toContain(TOKEN);
    expect(evidence.leak).toBeUndefined();
  });
});

test.each(['an error status', 'a reply that does not parse'])('over gRPC, %s shows no secret', async (kind) => {
  const evidence = new Evidence();
  const http = await scriptedHttp({ '/login': () => ({ accessToken: TOKEN }) });
  const broken = new Server();
  const garble = (reply: Payload) =>
    Buffer.from(UNARY_METHOD.responseSerialize(reply).toString('latin1').replace('"PLANTED', ' PLANTED'), 'latin1');
  broken.addService(
    { request: { ...UNARY_METHOD, responseSerialize: garble }, stream: STREAM_METHOD },
    {
      request(
        { request: { type, body, headers } }: { request: Payload<object> },
        done: (error: unknown, reply?: Payload) => void,
      ) {
        const reply = { type: type.replace('Request', 'Response'), body: { resultCode: 200 } };
        if (!type.startsWith('Config')) done(null, reply);
        else if (kind === 'an error status')
          done({ code: grpcStatus.UNKNOWN, details: echoOf({ ...body, token: headers?.accessToken }) });
        else done(null, { ...reply, body: { ...reply.body, content: VALUE } });
      },
      stream() {},
    },
  );
  const grpcPort = await new Promise<number>((resolve) =>
    broken.bindAsync('127.0.0.1:0', ServerCredentials.createInsecure(), (_error, port) => resolve(port)),
  );
  cleanup(() => broken.forceShutdown());
  const options = { serverAddr: http.serverAddr, grpcPort, username: 'app', password: PASSWORD };
  const { app, config } = await startApp(options, { log: evidence.log });

  await evidence.failureOf(() => config.getConfig('db.yaml'));
  await evidence.failureOf(() => config.publishConfig('db.yaml', CONTENT));
  evidence.addApp(app);
  expect(evidence.leak).toBeUndefined();
});

/** The secret fields of a request: as they are, as JSON, as a form, and cut short. */
function echoOf({ token, password, content }: Record<string, unknown>) {
  const forms = (text: string) => [
    text.slice(-14),
    JSON.stringify(text),
    encodeURIComponent(text),
    text,
    text.slice(0, 19),
  ];
  return `rejected: ${[content, token, password]
    .filter((text) => typeof text === 'string')
    .flatMap(forms)
    .join(' ')}`;
}
