import { defineConfig } from 'vitest/config'
import { aliases } from './test/support/aliases.js'
import { isFullSuite } from './test/support/suite.js'

// The folder of another version of the AI SDK, for test/agent/sdk-versions.all.test.ts.
const sdk = process.env.HOLDPOST_AI_SDK
const sdkAliases = sdk && { ai: `${sdk}/dist/index.js`, 'ai/test': `${sdk}/dist/test/index.js` }

// npm hands this project's .npmrc on to its scripts, and the apps that tests install must get their peers.
delete process.env.npm_config_legacy_peer_deps

export default defineConfig({
  resolve: {
    // A plain string would also match as a prefix, and `holdpost` would swallow its subpaths.
    alias: Object.entries({ ...aliases, ...sdkAliases }).map(([name, replacement]) => ({
      find: new RegExp(`^${name}$`),
      replacement,
    })),
  },
  test: {
    include: ['test/**/*.test.{ts,tsx}'],
    exclude: ['**/node_modules/**', ...(isFullSuite ? [] : ['**/*.all.test.ts'])],
    // A browser and its server fill a core. The time-outs only end a hang, so a slow machine passes.
    maxWorkers: 2,
    testTimeout: 90_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 45_000, interval: 25 } },
  },
})
