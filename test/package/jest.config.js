import base from '../../jest.config.js';

export default {
  ...base,
  rootDir: '../..',
  roots: ['<rootDir>/test/package'],
  testRegex: '\\.package\\.ts$',
  testTimeout: 600_000,
  verbose: true,
};
