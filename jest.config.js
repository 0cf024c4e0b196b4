export default {
  roots: ['<rootDir>/test'],
  testRegex: '\\.test\\.ts$',
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': '@swc/jest' },
  moduleNameMapper: {
    '^(\\.{1,2}/.*)\\.js$': '$1',
    // The samples and the manual import the package by its name.
    '^nacos-nest(/client)?$': '<rootDir>/lib$1/index.ts',
    '^nacos-nest/(embedded|testing)$': '<rootDir>/tools/$1/index.ts',
    '^nacos-nest/microservices$': '<rootDir>/lib/calls/tcp/index.ts',
    // Nest's Fastify adapter requires an ESM-only release of this, which Jest cannot do on Node 20.
    '^path-to-regexp$': '<rootDir>/node_modules/path-to-regexp/dist/index.js',
  },
  globalSetup: '<rootDir>/test/support/global-setup.mjs',
  globalTeardown: '<rootDir>/test/support/global-teardown.mjs',
  setupFilesAfterEnv: ['<rootDir>/test/support/setup.ts'],
  testTimeout: 60_000,
  // The tests mostly wait on sockets, so more workers than cores pay off.
  maxWorkers: 5,
  // Jest keeps the modules of each test file, and a large heap makes a worker slow.
  workerIdleMemoryLimit: '700MB',
};
