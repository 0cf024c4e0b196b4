import { afterSocketPoll } from '../common/waiting.js';

/** One Ctrl-C or `systemctl stop` can arrive twice: directly, and passed on by npm or the Nest CLI. */
const DUPLICATE_MS = 250;

/** Calls `listener` for each SIGINT or SIGTERM that is no duplicate of one just received. Gives a function that stops it. */
export function onSecondSignal(listener: () => void): () => void {
  let isDuplicate = true;
  // After a stall, a duplicate may be waiting unread.
  const timer = setTimeout(() => void afterSocketPoll().then(() => (isDuplicate = false)), DUPLICATE_MS).unref();
  const onSignal = (): void => (isDuplicate ? undefined : listener());
  // Where the app has no handler, the signal ends the process, and a handler of ours would prevent that.
  const signals = ['SIGINT', 'SIGTERM'].filter((signal) => process.listenerCount(signal) > 0);
  for (const signal of signals) process.on(signal, onSignal);
  return () => {
    clearTimeout(timer);
    for (const signal of signals) process.off(signal, onSignal);
  };
}
