import { from, lastValueFrom, type Observable, takeUntil, tap } from 'rxjs';
import { Client } from './client.js';
import { type Flags, optionsOf, settingsOf } from './flags.js';
import { NO_LOG, type Terminal } from './terminal.js';

/** Only a watch tells of the connection. For a single request, the error says it all. */
export function connect(terminal: Terminal, flags: Flags, work: (client: Client) => Promise<void>): Promise<void> {
  const { env, signal } = terminal.io;
  return Client.use(settingsOf(optionsOf(flags), env), flags.watch ? terminal.log : NO_LOG, signal, async (client) => {
    await client.servers.start();
    await work(client);
  });
}

/** Shows each value until the user, or the reader of the output, has had enough. */
export async function follow<T>(terminal: Terminal, values$: Observable<T>, show: (value: T) => void): Promise<void> {
  await lastValueFrom(values$.pipe(takeUntil(from(terminal.stopped())), tap(show)), { defaultValue: undefined });
}
