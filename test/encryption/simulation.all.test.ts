import { expect, test } from 'vitest'
import { describeFailure, simulate } from '../simulation/launch.mjs'

const QUICK_SEEDS = { first: 1, last: 250 }

// The simulator's way to plant a bug serves to load one more module.
const IMPORT = "import { runSeed } from './run.js'"
const ENCRYPTED_DISK = {
  file: 'test/simulation/child.ts',
  find: IMPORT,
  replace: `${IMPORT}\nimport { encryptDisks } from '../encryption/simulated-disk.js'\nencryptDisks()`,
}

test('the quick seeds violate no check on the encrypted store', { timeout: 600_000 }, async () => {
  const { failures, seeds, reached } = await simulate({ ...QUICK_SEEDS, bug: ENCRYPTED_DISK })
  expect(failures.map(describeFailure)).toEqual([])
  expect(seeds).toBe(QUICK_SEEDS.last)
  expect(reached['encrypted transaction']).toBeGreaterThan(seeds * 10)
})
