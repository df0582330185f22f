import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'

// A loop that never yields stops the virtual clock too, so only a real one can end it.
const HANG_MS = 120_000
// A seed makes short-lived records of many shapes, and the next seed makes the same shapes again.
const V8_FLAGS = [
  '--min-semi-space-size=32',
  '--max-semi-space-size=32',
  '--single-threaded-gc',
  '--retain-maps-for-n-gc=1000',
  '--max-valid-polymorphic-map-count=12',
]

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url))

/** Changes one place of the source on its way into the bundle. The files stay as they are. */
function planting({ file, find, replace }) {
  const target = pathOf(`../../${file}`)
  return {
    name: 'plant a bug',
    setup(bundler) {
      let isPlanted = false
      bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (path !== target) return
        const parts = (await readFile(path, 'utf8')).split(find)
        isPlanted = parts.length === 2
        return { contents: parts.join(replace), loader: 'ts' }
      })
      bundler.onEnd(() => {
        if (!isPlanted) throw new Error(`Cannot plant the bug: ${file} must hold exactly one "${find}"`)
      })
    },
  }
}

/**
 * Plays the seeds from `first` to `last` in child processes, and gives their joined report.
 * `bug` is one of `planted-bugs.mjs`. `check` and `scenario` are as in `RunOptions`.
 * `onSeed` is called with the report so far and, if there is one, the seed's failure.
 */
export async function simulate({
  first,
  last = first,
  processes = 1,
  maxFailures = 10,
  bug,
  onSeed,
  ...rest
}) {
  const folder = await mkdtemp(join(tmpdir(), 'holdpost-simulation-'))
  const outfile = join(folder, 'simulation.mjs')
  const report = { seeds: 0, cpuMs: 0, failures: [], trace: [], reached: {} }
  try {
    await build({
      entryPoints: [pathOf('child.ts')],
      bundle: true,
      platform: 'node',
      format: 'esm',
      logLevel: 'silent',
      plugins: bug ? [planting(bug)] : [],
      outfile,
    })
    const jobOf = (_, index) => ({ ...rest, first: first + index, last, stride: processes, maxFailures })
    await Promise.all(
      Array.from({ length: processes }, jobOf).map((job) => play(outfile, job, report, onSeed)),
    )
    return report
  } finally {
    await rm(folder, { recursive: true })
  }
}

async function play(program, job, report, onSeed) {
  const child = spawn(process.execPath, [...V8_FLAGS, program, JSON.stringify(job)], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  const exited = once(child, 'exit')
  const watchdog = setTimeout(() => child.kill('SIGKILL'), HANG_MS)
  let current = job.first
  const endSeed = (violation) => {
    const failure = violation && { seed: current, ...violation }
    if (failure) report.failures.push(failure)
    report.seeds++
    current += job.stride
    onSeed?.(report, failure)
  }
  for await (const text of createInterface(child.stdout)) {
    const { line, seed, violation, reached = {}, cpuMs = 0 } = JSON.parse(text)
    if (line) report.trace.push(line)
    if (seed !== undefined) {
      watchdog.refresh()
      endSeed(violation)
    }
    report.cpuMs += cpuMs
    for (const name in reached) report.reached[name] = (report.reached[name] ?? 0) + reached[name]
  }
  const [code, signal] = await exited
  clearTimeout(watchdog)
  if (code !== 0) endSeed({ check: 'progress', message: `Its process hung or died (${signal ?? code})` })
}

export function describeFailure({ seed, check, message }) {
  return `Seed ${seed} fails the check "${check}": ${message}`
}

/** What harms nobody's data but should stay rare, each with the count that it is a share of. */
const RATES = {
  flicker: 'checked: view',
  'needless conflict': 'checked: save',
  'new row beside its record': 'checked: list',
}

export function ratesOf({ reached }) {
  const rateOf = ([name, chances]) => {
    const [times = 0, of = 0] = [reached[name], reached[chances]]
    return [name, { times, of, share: times / (of || 1) }]
  }
  return Object.fromEntries(Object.entries(RATES).map(rateOf))
}
