// The main file of each measured process: it loads a probe, and runs its exports when asked.
import { setup } from './setup.mjs';

const probe = await import(`../probes/${setup.probe}.mjs`);
const answer = async ({ name, args }) => process.send({ reply: await probe[name](...args) });
process.on('message', (message) => void answer(message));
process.on('disconnect', () => process.exit());
process.send({ reply: 'ready' });
