import { defineConfig } from 'vitest/config'
import base from '../../vitest.config.js'

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    include: ['test/soak/*.soak.ts'],
    // One at a time, so that the kills do not disturb the measured takeovers.
    maxWorkers: 1,
    testTimeout: 3_600_000,
    disableConsoleIntercept: true,
  },
})
