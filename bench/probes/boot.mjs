import { setup } from '../support/setup.mjs';
import { cpuMs } from '../support/usage.mjs';

const { boot } = await import(`../clients/${setup.client}.mjs`);
const documents = await boot(setup.dataIds);
const figures = [performance.now(), cpuMs()];
if (!documents.every(Boolean)) throw new Error('A document is missing.');

export const result = () => figures;
