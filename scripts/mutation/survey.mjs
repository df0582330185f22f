/** Finds which tests reach which changes, and what each test costs. */
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { hash, NEEDS_A_PROCESS } from './copy.mjs'

/** These read the source as text, which is not theirs in the copy. */
const READS_THE_SOURCE = /^test\/package\//

/** Gives the tests that pass. A file's result is kept in `cache` until it or the code changes. */
export async function survey(tester, { folder, version, cache }) {
  if (!existsSync(join(cache, version))) rmSync(cache, { recursive: true, force: true })
  mkdirSync(join(cache, version), { recursive: true })
  const passing = []
  let cpuMs = 0
  for (const file of tester.files.filter((file) => !READS_THE_SOURCE.test(file)).sort()) {
    const kept = join(cache, version, `${hash(file + readFileSync(join(folder, file)))}.json`)
    if (!existsSync(kept)) {
      console.error(`Running ${file}`)
      const result = await tester.run({ file, loadedWith: file })
      cpuMs += result.cpuMs
      writeFileSync(kept, JSON.stringify(result))
    }
    const { tests, shared, message } = JSON.parse(readFileSync(kept, 'utf8'))
    for (const failed of tests.length ? tests : [{ message }]) {
      if (!failed.message || failed.message.includes(NEEDS_A_PROCESS)) continue
      console.error(
        `Left out, since it fails with no change: ${file} ${failed.name ?? ''} (${failed.message})`,
      )
    }
    // What ran while the file loaded, or in a hook for all of its tests.
    const atLoad = new Set(shared)
    for (const test of tests.filter(({ message }) => !message)) {
      passing.push({ ...test, file, atLoad, reached: new Set(test.reached) })
    }
  }
  return { tests: passing, cpuMs }
}

export const testsReaching = (tests, { id }) =>
  tests.filter(({ reached, atLoad }) => reached.has(id) || atLoad.has(id))
