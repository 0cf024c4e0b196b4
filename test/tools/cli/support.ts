import { PassThrough, Readable } from 'node:stream';
import { run } from '../../../tools/cli/run.js';
import { cleanup } from '../../support/cleanup.js';

interface Options {
  env?: Record<string, string>;
  stdin?: string | Buffer | Readable;
  isTTY?: boolean;
}

/** Starts a command line in this process. With no address in it or in `env`, it gets one that nothing listens on. */
export function startCommand(line: string | string[], { env, stdin = '', isTTY }: Options = {}) {
  const stop = new AbortController();
  const io = {
    stdin: stdin instanceof Readable ? stdin : Readable.from([Buffer.from(stdin)]),
    stdout: Object.assign(new PassThrough(), { isTTY }),
    stderr: new PassThrough(),
    env: { JM_SNAPSHOT_PATH: process.env.JM_SNAPSHOT_PATH, NACOS_SERVER_ADDR: '127.0.0.1:1', ...env },
    signal: stop.signal,
  };
  const output = {
    stdout: '',
    stderr: '',
    jsonLines: () =>
      output.stdout
        .split('\n')
        .slice(0, -1)
        .map((each) => JSON.parse(each)),
  };
  for (const name of ['stdout', 'stderr'] as const)
    io[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const args = typeof line === 'string' ? line.split(' ').filter(Boolean) : line;
  const done = run(args, io).then((code) => ({ code, ...output }));
  const interrupt = (signal = 'SIGINT') => (stop.abort(signal), done);
  cleanup(interrupt);
  return { output, done, interrupt, io };
}

export function nacosNest(...args: Parameters<typeof startCommand>) {
  return startCommand(...args).done;
}
