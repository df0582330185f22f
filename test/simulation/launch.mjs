import { execFile } from 'node:child_process'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { build } from 'esbuild'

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
 * `bug` is one of `planted-bugs.mjs`. `check`, `scenario` and `trace` are as in `RunOptions`.
 */
export async function simulate({ first, last = first, processes = 1, maxFailures = 10, bug, ...rest }) {
  const folder = await mkdtemp(join(tmpdir(), 'holdpost-simulation-'))
  const outfile = join(folder, 'simulation.mjs')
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
    const runShare = async (_, index) => {
      const job = JSON.stringify({ ...rest, first: first + index, last, stride: processes, maxFailures })
      const { stdout } = await promisify(execFile)(process.execPath, [outfile, job], { maxBuffer: Infinity })
      return JSON.parse(stdout)
    }
    return joined(await Promise.all(Array.from({ length: processes }, runShare)))
  } finally {
    await rm(folder, { recursive: true })
  }
}

function joined(reports) {
  const sum = (name) => reports.reduce((total, report) => total + report[name], 0)
  const reached = {}
  for (const [name, times] of reports.flatMap((report) => Object.entries(report.reached)).sort()) {
    reached[name] = (reached[name] ?? 0) + times
  }
  return {
    seeds: sum('seeds'),
    cpuMs: sum('cpuMs'),
    failures: reports.flatMap((report) => report.failures).sort((a, b) => a.seed - b.seed),
    trace: reports.flatMap((report) => report.trace),
    reached,
  }
}

export function describeFailure({ seed, check, message }) {
  return `Seed ${seed} fails the check "${check}": ${message}`
}
