import { describe, expect, it, jest } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { Interval, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { NacosModule, ServerListManager } from '../../lib/index.js';
import { partsOf, startContext } from '../support/app.js';
import { cleanup } from '../support/cleanup.js';
import { deadAddress } from '../support/fault-proxy.js';
import { RecordingLog } from '../support/recording-log.js';

@Injectable()
class HostJob {
  runs = 0;

  @Interval('host-job', 100)
  run() {
    this.runs++;
  }
}

async function boot(imports: (nacos: any) => any[], log?: RecordingLog) {
  const intervals = { refreshMs: 100, reportMs: 200, pollMs: 500 };
  const nacos = NacosModule.forRoot({ serverAddr: await deadAddress(), cacheDir: false, intervals });
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask', 'performance'] });
  cleanup(() => jest.useRealTimers());
  const app = await startContext({ imports: imports(nacos), providers: [HostJob] }, log);
  const spies = {
    refresh: jest.spyOn(app.get(ServerListManager), 'refresh').mockResolvedValue(),
    report: jest.spyOn(partsOf(app).transport, 'probeServers').mockResolvedValue(),
    poll: jest.spyOn(partsOf(app).documents, 'resync').mockResolvedValue(),
  };
  const runs = () => ({
    ...Object.fromEntries(Object.entries(spies).map(([name, spy]) => [name, spy.mock.calls.length])),
    host: app.get(HostJob).runs,
  });
  return { app, spies, runs };
}

describe('the jobs', () => {
  it.each([
    ['no scheduler', (nacos: any) => [nacos], 0],
    ['a scheduler imported before', (nacos: any) => [ScheduleModule.forRoot(), nacos], 10],
    ['a scheduler imported after', (nacos: any) => [nacos, ScheduleModule.forRoot()], 10],
    ['a scheduler with intervals off', (nacos: any) => [nacos, ScheduleModule.forRoot({ intervals: false })], 0],
  ])("run once a period and leave the host's alone, with %s", async (_, imports, host) => {
    const { app, runs } = await boot(imports);
    await jest.advanceTimersByTimeAsync(1000);
    expect(runs()).toEqual({ refresh: 10, report: 5, poll: 2, host });
    await app.close();
    expect(jest.getTimerCount()).toBe(0);
  });

  it("are in the host's registry, each module's by its name", async () => {
    const named = NacosModule.forRoot({ name: 'eu', serverAddr: await deadAddress(), intervals: { reportMs: 9e6 } });
    const { app } = await boot((nacos) => [nacos, named, ScheduleModule.forRoot()]);
    expect(app.get(SchedulerRegistry).getIntervals()).toEqual(
      expect.arrayContaining(['nacos-refresh', 'nacos-report', 'nacos-poll', 'nacos-poll:eu']),
    );
  });

  it('do not overlap, and outlive a failure with one warning', async () => {
    const log = new RecordingLog();
    const { spies, runs } = await boot((nacos) => [nacos], log);
    spies.report.mockReturnValue(new Promise(() => {}));
    spies.refresh.mockRejectedValue(new Error('broken'));
    await jest.advanceTimersByTimeAsync(1000);
    expect(runs()).toMatchObject({ refresh: 10, report: 1 });
    expect(log.lines('warn')).toEqual([expect.stringMatching(/nacos-refresh failed.*broken/)]);
  });
});
