import base from '../../../jest.config.js';

const { isInstrumented } = JSON.parse(process.env.EXPECTED_HOST);

export default {
  ...base,
  rootDir: '../../..',
  testRegex: '\\.(test|check)\\.ts$',
  setupFiles: isInstrumented ? ['<rootDir>/test/package/behaviour/instrument.ts'] : [],
};
