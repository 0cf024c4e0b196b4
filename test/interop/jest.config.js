import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/interop'],
  testRegex: '\\.interop\\.ts$',
  testTimeout: 120_000,
  // Node clients on one host share their state through port 7777.
  maxWorkers: 1,
  verbose: true,
};
