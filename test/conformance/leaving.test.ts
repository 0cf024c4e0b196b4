import { describe, expect, it } from '@jest/globals';
import { firstValueFrom, type Observable } from 'rxjs';
import { NacosAdmin, NacosStatus } from '../../lib/index.js';
import { collect, eventually } from '../support/wait.js';
import { connect, differs, transports, unique } from './target.js';

const leaveAtOnce = async (source: Observable<unknown>) => source.subscribe().unsubscribe();

// Over HTTP the server keeps listing a client's last poll until that times out.
const transport = 'grpc';
const canTell = transports.includes(transport) && !differs('has no admin API', transport);

(canTell ? describe : describe.skip)('a subscriber that leaves', () => {
  describe.each([
    ['on its first value', firstValueFrom<unknown>],
    ['before any value', leaveAtOnce],
  ])('%s', (_, leave) => {
    it('leaves no listen on the server', async () => {
      const { app, config } = await connect(transport);
      const admin = app.get(NacosAdmin);
      const [kept, ...left] = Array.from({ length: 6 }, () => unique('doc'));
      await Promise.all(left.map((dataId) => leave(config.watchConfig(dataId))));

      // Requests keep their order, so a wrong listen would be there before this one.
      collect(config.watchConfig(kept));
      await eventually(async () => (await admin.listeners(kept)).length === 1);
      await eventually(async () =>
        expect((await Promise.all(left.map((id) => admin.listeners(id)))).flat()).toEqual([]),
      );
      expect(app.get(NacosStatus).summary().problems).toEqual([]);
    });

    it('leaves no subscription on the server', async () => {
      const { app, naming } = await connect(transport);
      const admin = app.get(NacosAdmin);
      const [kept, ...left] = Array.from({ length: 6 }, () => unique('service'));
      await Promise.all(left.map((service) => leave(naming.watch(service))));

      collect(naming.watch(kept));
      await eventually(async () => (await admin.subscribers(kept)).length === 1);
      await eventually(async () =>
        expect((await Promise.all(left.map((id) => admin.subscribers(id)))).flat()).toEqual([]),
      );
    });

    if (differs('no watches by pattern', transport)) return;

    it('cancels its pattern', async () => {
      const { config, naming, transport: wire } = await connect(transport);
      const requests = collect(wire.requests$);
      const pattern = `${unique('name')}*`;
      await Promise.all([leave(config.watchDataIds(pattern)), leave(naming.watchServices(pattern))]);
      await Promise.all([config.getConfig(unique('doc')), naming.getAllInstances(unique('service'))]);

      // No API lists the patterns of a server.
      for (const kind of ['config', 'naming']) {
        const sent = () =>
          requests.values
            .map(({ operation }) => operation)
            .filter((name) => name.startsWith(kind) && /Pattern/.test(name));
        const isNeverSent = leave === leaveAtOnce && sent().length === 0;
        await eventually(() => expect(isNeverSent || sent().at(-1) === `${kind}.unwatchPattern`).toBe(true));
      }
    });
  });
});
