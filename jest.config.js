export default {
  roots: ['test'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  globalSetup: './test/support/start-server.js',
  globalTeardown: './test/support/stop-server.js',
  testTimeout: 90_000,
  // The tests mostly wait. With more at once, two cores would miss their time limits.
  maxWorkers: 3,
  // A fresh process for each file: one that has hosted many workers gets several times slower.
  workerIdleMemoryLimit: '1MB',
};
