// A submit on Node beside a raw SQLite insert, and its drain beside Chromium's. Run: node bench/node.mjs
import { execFile } from 'node:child_process'
import { mkdtempSync } from 'node:fs'
import { loadavg } from 'node:os'
import { join } from 'node:path'
import { parseArgs, promisify } from 'node:util'
import { build } from 'esbuild'
import { root } from '../scripts/run.mjs'
import { CONTENDERS } from './contenders.mjs'
import { checkArrivals } from './harness/arrivals.mjs'
import { buildBackend, buildPage } from './harness/build.mjs'
import { describeEnvironment } from './harness/environment.mjs'
import { makeScratchFolder } from './harness/folders.mjs'
import { Lab } from './harness/lab.mjs'
import { median } from './harness/statistics.mjs'
import { drain } from './scenarios/sending.mjs'
import { AWAITED_SUBMITS } from './scenarios/storing.mjs'
import { ENTITIES } from './workload.mjs'

const { values: options } = parseArgs({
  options: {
    rounds: { type: 'string', default: '9' },
    count: { type: 'string', default: '1000' },
    only: { type: 'string' },
  },
})
const [rounds, count] = [options.rounds, options.count].map(Number)
const load = { contender: 'holdpost', count, entities: ENTITIES }

const folder = makeScratchFolder()
const program = join(folder, 'node-sample.mjs')
await build({
  entryPoints: [join(root, 'bench/node-sample.mjs')],
  outfile: program,
  bundle: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
})
await buildBackend(folder)
await buildPage(folder, CONTENDERS.holdpost)
const lab = await Lab.start(folder)

/** On a server and a directory of its own. */
async function onNode(step, sizes, check) {
  const data = mkdtempSync(join(folder, 'node-'))
  const baseUrl = await lab.backend.call('open', {
    databasePath: join(data, 'server.db'),
    scriptFolder: folder,
  })
  try {
    const settings = JSON.stringify({ ...load, ...sizes, step, baseUrl, directory: join(data, 'outbox') })
    const { stdout } = await promisify(execFile)(process.execPath, [program, settings])
    await check?.()
    return Number(stdout)
  } finally {
    await lab.backend.call('close')
  }
}

const submits = { count: Math.min(count, AWAITED_SUBMITS) }
const COMPARISONS = {
  submit: {
    title: `One submit of ${submits.count}, against a raw insert with full sync`,
    ours: () => onNode('submit', submits),
    other: () => onNode('raw', submits),
    target: 2,
  },
  drain: {
    title: `The drain of ${count}, against Chromium's`,
    ours: () => onNode('drain', {}, () => checkArrivals(lab, load)),
    other: async () => (await lab.sample('holdpost', () => drain.measure(lab, load))).ms,
    target: 1,
  },
}

try {
  const { hardware, versions } = describeEnvironment()
  console.log(`Node ${versions.Node} and Chromium ${versions.Chromium} on ${hardware}`)
  console.log(`Medians of ${rounds} rounds, at a load average of ${loadavg()[0].toFixed(1)}\n`)
  console.log('| Case | Node | The other | Ratio | Target |\n|---|---|---|---|---|')
  for (const [name, { title, target, ...sides }] of Object.entries(COMPARISONS)) {
    if (options.only && options.only !== name) continue
    const times = { ours: [], other: [] }
    // The first round warms the server up. The sides take turns, so that a busy moment falls on both.
    for (let round = 0; round <= rounds; round++)
      for (const side of round % 2 ? ['ours', 'other'] : ['other', 'ours'])
        times[side].push(await sides[side]())
    const [ours, other] = [times.ours, times.other].map((all) => median(all.slice(1)))
    const cells = [
      `${+ours.toPrecision(3)} ms`,
      `${+other.toPrecision(3)} ms`,
      `${(ours / other).toFixed(2)}×`,
    ]
    const verdict = `at most ${target}×: ${ours <= target * other ? 'met' : 'missed'}`
    console.log(`| ${[title, ...cells, verdict].join(' | ')} |`)
  }
} finally {
  await lab.close()
}
