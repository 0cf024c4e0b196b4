// The main file of each measured process: it loads a probe, and runs its exports when asked.
import { setup } from './setup.mjs';

const probe = await import(`../probes/${setup.probe}.mjs`);

async function answer({ name, args }) {
  try {
    process.send({ reply: await probe[name](...args) });
  } catch (error) {
    process.send({ error: String(error?.message).split('\n')[0].slice(0, 200) });
  }
}

process.on('message', (message) => void answer(message));
process.on('disconnect', () => process.exit());
process.send({ reply: 'ready' });
