import { setup } from '../support/setup.mjs';
import { nanosecondsEach } from '../support/timing.mjs';

const { openNaming } = await import(`../clients/${setup.client}.mjs`);
const naming = await openNaming();

async function sumPorts(lookUp, service, count) {
  let sum = 0;
  for (let n = 0; n < count; n++) {
    const found = await lookUp(service);
    sum += Array.isArray(found) ? found.length : (found.port ?? found.instances.length);
  }
  return sum;
}

/** One figure for each service, or `NaN` if the client has no such call. */
export async function sample(call) {
  const figures = [];
  for (const service of setup.services) {
    figures.push(naming[call] ? await nanosecondsEach((count) => sumPorts(naming[call], service, count)) : NaN);
  }
  return figures;
}
