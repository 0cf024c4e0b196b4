import { createApp, library } from '../clients/nacos-nest.mjs';
import { setup } from '../support/setup.mjs';
import { nanosecondsEach } from '../support/timing.mjs';

const { services, strategy, lane } = setup;
const app = await createApp([], [], {}, lane ? { lanes: { header: 'x-lane', metadata: 'lane' } } : {});
const naming = app.get(library.NamingService);
const balancers = await Promise.all(services.map((service) => naming.balancer(service, { strategy })));

const KEYS = Array.from({ length: 1024 }, (_, n) => (strategy === 'consistent-hash' ? `user-${n * 7919}` : undefined));

function sumPorts(balancer, count) {
  let sum = 0;
  for (let n = 0; n < count; n++) sum += balancer.pick(KEYS[n % KEYS.length]).port;
  return sum;
}

export function sample() {
  return app.get(library.CallContext).run({ 'x-lane': lane }, async () => {
    const figures = [];
    for (const balancer of balancers) figures.push(await nanosecondsEach((count) => sumPorts(balancer, count)));
    return figures;
  });
}
