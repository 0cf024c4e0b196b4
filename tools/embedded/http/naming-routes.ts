import * as v from 'valibot';
import { parseObject } from '../../../lib/common/json.js';
import { instanceId, serviceId, toInstance, type Instance } from '../../../lib/transport/protocol/instance.js';
import { readBeatTimings, checkRegistration, checkWeight, checkParams } from '../../memory/checks.js';
import { badRequest } from '../../memory/refusal.js';
import type { ServiceRef } from '../../memory/registry.js';
import type { ServerState } from '../server-state.js';
import { textField, textMap, toServiceInfo, knownAppName } from '../wire.js';
import type { BeatingInstances } from './beating-instances.js';
import { authorizeService, type RouteRequest, type Routes } from './exchange.js';

const OK = { body: 'ok' };
const BEAT_ACCEPTED = 10_200;
const BEAT_UNKNOWN_INSTANCE = 20_404;

const beatSchema = v.object({
  ip: textField,
  port: v.pipe(textField, v.transform(Number)),
  cluster: textField,
  weight: v.nullish(v.number()),
  metadata: textMap,
});

/** JSON, or `a=1,b=2`. */
function parseMetadata(text: string | undefined): Record<string, string> {
  const pairs = text?.split(',').map((pair) => pair.split('=')) ?? [];
  const isPairs = pairs.every((pair) => pair.length === 2);
  const result = v.safeParse(textMap, parseObject(text ?? '') ?? (isPairs && Object.fromEntries(pairs)));
  if (!result.success) throw badRequest('metadata format incorrect');
  return result.output;
}

export function parseInstance(request: RouteRequest, state: ServerState): Instance {
  const weight = checkWeight(request.number('weight', 1));
  return state.checkInstance(
    toInstance({
      ip: request.required('ip'),
      port: request.number('port'),
      weight,
      healthy: request.flag('healthy', true),
      enabled: request.flag('enabled', request.flag('enable', true)),
      ephemeral: request.flag('ephemeral', true),
      clusterName: request.optional('clusterName') ?? request.optional('cluster'),
      metadata: parseMetadata(request.optional('metadata')),
    }),
  );
}

/** The instance that a full beat describes. A light beat has only the address. */
function parseFullBeat(request: RouteRequest, state: ServerState): Instance | undefined {
  const text = request.optional('beat');
  if (text === undefined) return undefined;
  const result = v.safeParse(beatSchema, parseObject(text));
  if (!result.success) throw badRequest("Param 'beat' is illegal.");
  return state.checkInstance(
    toInstance({ ...result.output, clusterName: result.output.cluster || request.optional('clusterName') }),
  );
}

/** As `authorizeService`, for a request for the instances. Clients state their app in it, and other programs do not. */
export function authorizePoll(state: ServerState, request: RouteRequest): ServiceRef {
  const ref = authorizeService(state, request, 'r');
  const app = request.optional('app');
  if (app) state.pollers.note(ref, { ip: request.client.ip, appName: knownAppName(app) });
  return ref;
}

export function namingRoutes(state: ServerState, beating: BeatingInstances): Routes {
  const { registry, settings } = state;

  return {
    'POST /v1/ns/instance': async (request) => {
      const ref = authorizeService(state, request, 'w');
      const instance = checkRegistration(parseInstance(request, state));
      if (instance.ephemeral) beating.register(ref, instance);
      else await registry.registerPersistent(ref, instance);
      state.registrants.note(ref, { ip: request.client.ip, appName: knownAppName(request.optional('app')) });
      return OK;
    },

    'DELETE /v1/ns/instance': async (request) => {
      const ref = authorizeService(state, request, 'w');
      const instance = parseInstance(request, state);
      if (instance.ephemeral) beating.deregister(ref, instance);
      else await registry.deregisterPersistent(ref, instance);
      return OK;
    },

    'PUT /v1/ns/instance': async (request) => {
      const ref = authorizeService(state, request, 'w');
      const instance = checkRegistration(parseInstance(request, state));
      const { weight, enabled, metadata } = instance;
      await registry.edit(ref, instanceId(instance), () => ({ weight, enabled, metadata }));
      return OK;
    },

    // Unlike a PUT, it keeps the operator's earlier metadata unless it brings some.
    'PATCH /v1/ns/instance': async (request) => {
      const ref = authorizeService(state, request, 'w');
      const { weight, enabled, metadata, ...identity } = checkRegistration(parseInstance(request, state));
      if (!registry.hasInstance(ref, instanceId(identity))) throw badRequest('no matched ip found!');
      await registry.edit(ref, instanceId(identity), (before) => ({
        ...before,
        ...(request.optional('weight') && { weight }),
        ...(request.optional('enabled') && { enabled }),
        ...(request.optional('metadata') && { metadata }),
      }));
      return OK;
    },

    'PUT /v1/ns/instance/beat': (request) => {
      const ref = authorizeService(state, request, 'w');
      const described = parseFullBeat(request, state);
      const address = described ?? { ip: request.optional('ip') ?? '', port: request.number('port', 0) };
      let instance = beating.beat(ref, address);
      if (!instance && described) beating.register(ref, (instance = checkRegistration(described)));
      const { beatIntervalMs } = instance ? readBeatTimings(instance, settings.timings) : settings.timings;
      const code = instance ? BEAT_ACCEPTED : BEAT_UNKNOWN_INSTANCE;
      return { body: { clientBeatInterval: beatIntervalMs, code, lightBeatEnabled: true } };
    },

    'GET /v1/ns/instance/list': (request) => {
      const ref = authorizePoll(state, request);
      const clusters = request.optional('clusters') ?? '';
      checkParams({ clusters }, settings);
      const info = toServiceInfo(state, ref, clusters, request.flag('healthyOnly', false));
      return { body: { ...info, name: serviceId(ref) } };
    },

    'GET /v1/ns/service/list': (request) => {
      const { namespace, group } = authorizeService(state, request, 'r', '');
      const { count, names } = registry.page(namespace, group, request.number('pageNo'), request.number('pageSize'));
      return { body: { count, doms: names } };
    },
  };
}
