import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/package'],
  testRegex: '\\.package\\.ts$',
  globalSetup: '<rootDir>/test/package/global-setup.mjs',
  globalTeardown: '<rootDir>/test/package/global-teardown.mjs',
  testTimeout: 900_000,
  // These tests start compilers and whole test runs of their own.
  maxWorkers: 2,
  verbose: true,
};
