import { rm } from 'node:fs/promises';

export default () => rm(process.env.TEST_BUILD_DIR, { recursive: true, force: true });
