import { HttpModule, HttpService } from '@nestjs/axios';
import { firstValueFrom } from 'rxjs';
import { createApp, library } from '../clients/nacos-nest.mjs';
import { createContext } from '../support/nest.mjs';
import { setup } from '../support/setup.mjs';
import { cpuMs } from '../support/usage.mjs';

const SAMPLE_MS = 1000;
const CONCURRENT_CALLS = 16;

const http = setup.client.startsWith('HttpService')
  ? (
      await createContext({ imports: [setup.timeout ? HttpModule.register({ timeout: setup.timeout }) : HttpModule] })
    ).get(HttpService)
  : (await createApp()).get(library.NacosHttpService);

/** Calls a second, and microseconds of CPU for one. */
export async function sample() {
  const [startedAt, cpuBefore] = [performance.now(), cpuMs()];
  let calls = 0;
  const caller = async () => {
    for (; performance.now() - startedAt < SAMPLE_MS; calls++) {
      const { data } = await firstValueFrom(http.get(setup.url));
      if (data.sku !== 'A1') throw new Error('The reply is wrong.');
    }
  };
  await Promise.all(Array.from({ length: CONCURRENT_CALLS }, caller));
  return [(1000 * calls) / (performance.now() - startedAt), (1000 * (cpuMs() - cpuBefore)) / calls];
}
