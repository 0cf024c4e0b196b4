import { from, lastValueFrom, type Observable, takeUntil, tap } from 'rxjs';
import { NacosClient } from '../../lib/client/nacos-client.js';
import type { NacosSettings } from '../../lib/client/options/settings.js';
import { type Log, NO_LOG } from '../../lib/common/log.js';
import { type Flags, optionsOf, settingsOf } from './flags.js';
import type { Terminal } from './terminal.js';

/** Closes the client afterwards, or as soon as the signal aborts, which fails what is under way. */
export async function withClient<T>(
  settings: NacosSettings,
  log: Log,
  signal: AbortSignal,
  work: (client: NacosClient) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const client = new NacosClient({ settings, log });
  signal.addEventListener('abort', () => void client.close());
  try {
    return await work(client);
  } finally {
    await client.close();
  }
}

/** Only a watch logs changes of the connection. For a single request, its error is enough. */
export function connect<T>(
  terminal: Terminal,
  flags: Flags,
  work: (client: NacosClient) => Promise<T>,
  signal = terminal.io.signal,
): Promise<T> {
  const { env } = terminal.io;
  return withClient(settingsOf(optionsOf(flags), env), flags.watch ? terminal.log : NO_LOG, signal, async (client) => {
    await client.servers.start();
    if (flags.watch) client.startJobs();
    return work(client);
  });
}

/** Shows each value until a signal arrives, or the output is closed. */
export async function follow<T>(terminal: Terminal, values$: Observable<T>, show: (value: T) => void): Promise<void> {
  await lastValueFrom(values$.pipe(takeUntil(from(terminal.stopped())), tap(show)), { defaultValue: undefined });
}
