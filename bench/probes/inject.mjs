import { Inject, Injectable, Scope } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { library } from '../clients/nacos-nest.mjs';
import { createContext } from '../support/nest.mjs';
import { setup } from '../support/setup.mjs';

const REQUESTS = 2000;
const READS = 200_000;

// The floor is a provider that is given the manager, and reads the same keys itself.
class ByHand {
  constructor(config) {
    for (let n = 0; n < 10; n++) this[`v${n}`] = config.get(`a.v${n}`);
  }
}
Inject(library.ConfigManager)(ByHand, undefined, 0);

// As TypeScript compiles it: class fields, then the decorators.
// prettier-ignore
class Decorated { v0; v1; v2; v3; v4; v5; v6; v7; v8; v9; }
for (let n = 0; n < 10; n++) library.NacosValue(`a.v${n}`, { type: Number })(Decorated.prototype, `v${n}`);

const providers = [ByHand, Decorated];
for (const type of providers) Injectable({ scope: Scope.REQUEST })(type);

const { serverAddr, username, password, dataId } = setup;
const load = [() => ({ large: { own: 7 } })];
const imports = [
  library.NacosModule.forRoot({ serverAddr, username, password, config: { imports: [dataId] } }),
  library.withNacosConfig(ConfigModule.forRoot({ ignoreEnvFile: true, load })),
];
const app = await createContext({ imports, providers });
const service = app.get(ConfigService);
const unbridged = new ConfigService({ large: service.get('large') });

async function resolve(type) {
  let sum = 0;
  for (let n = 0; n < REQUESTS; n++) sum += (await app.resolve(type)).v9;
  return [sum, REQUESTS];
}

function read(from) {
  let sum = 0;
  for (let n = 0; n < READS; n++) sum += from.get('large').own;
  return [sum, READS];
}

const LOOPS = {
  'A request, 10 values read by hand': () => resolve(ByHand),
  'A request, 10 @NacosValues': () => resolve(Decorated),
  'A 1 MB subtree, plain ConfigService': () => read(unbridged),
  'A 1 MB subtree, withNacosConfig': () => read(service),
};

/** Microseconds of CPU time for one round. */
export async function sample(name) {
  const before = process.cpuUsage();
  const [sum, count] = await LOOPS[name]();
  const { user, system } = process.cpuUsage(before);
  if (sum !== count * 7) throw new Error(`${name} gave a wrong value.`);
  return [(user + system) / count];
}
