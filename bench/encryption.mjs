/** What encryption costs in Chromium: the same outbox with and without it, in turns. */
import { parseArgs } from 'node:util'
import { CONTENDERS } from './contenders.mjs'
import { buildBackend, buildPage } from './harness/build.mjs'
import { makeScratchFolder } from './harness/folders.mjs'
import { runCases } from './harness/schedule.mjs'
import { median } from './harness/statistics.mjs'
import { drain } from './scenarios/sending.mjs'
import { AWAITED_SUBMITS, burst, submit } from './scenarios/storing.mjs'
import { ENTITIES } from './workload.mjs'

const MAX_RATIO = 1.25
const MAX_TASK_MS = 50

const { values: flags } = parseArgs({
  options: {
    only: { type: 'string' },
    count: { type: 'string', default: '1000' },
    megabytes: { type: 'string', default: '50' },
    runs: { type: 'string' },
    profile: { type: 'boolean' },
  },
})
const count = Number(flags.count)

const script = 'holdpost-encryption'
const SIDES = { plain: { script }, encrypted: { script, settings: { isEncrypted: true } } }
Object.assign(CONTENDERS, SIDES)

function withFile(name, about) {
  const measure = async (lab) =>
    (await lab.openTab({ online: false })).timed('step', name, Number(flags.megabytes) * 1e6)
  return { scenario: { name, about, measure }, runs: 3, isAboutTasks: true }
}

const PLAN = [
  { scenario: submit, runs: 7, count: Math.min(count, AWAITED_SUBMITS), hasTarget: true },
  { scenario: burst, runs: 3, count },
  { scenario: drain, runs: 9, count, hasTarget: true },
  withFile('file-submit', 'a file as the body of a submit, until it is stored'),
  withFile('file-read', 'that file, read back as for sending'),
  withFile('file-upload', 'a file given to upload(), until it is stored'),
].filter(({ scenario }) => !flags.only || flags.only.split(',').includes(scenario.name))

function rowOf({ scenario, hasTarget, isAboutTasks }, { plain, encrypted }) {
  const [without, withIt] = [plain, encrypted].map(({ samples }) => median(samples.map(({ ms }) => ms)))
  const longest = [plain, encrypted].map(({ samples }) =>
    Math.max(...samples.map((each) => each.longestTaskMs)),
  )
  const verdict = (isMet) => (isMet ? 'met' : '**missed**')
  let target = hasTarget ? `at most ${MAX_RATIO}×: ${verdict(withIt / without <= MAX_RATIO)}` : ''
  if (isAboutTasks) {
    const [before, after] = longest.map((ms) => (ms ? `${ms} ms` : 'none'))
    target = `no task over ${MAX_TASK_MS} ms: ${verdict(!longest[1])} (longest: ${after}; plain: ${before})`
  }
  const cells = [
    scenario.name,
    `${without.toFixed(2)} ms`,
    `${withIt.toFixed(2)} ms`,
    `${(withIt / without).toFixed(2)}×`,
  ]
  return `| ${[...cells, target].join(' | ')} |`
}

const scriptFolder = makeScratchFolder()
await buildBackend(scriptFolder)
await buildPage(scriptFolder, { script })

const rows = []
for (const step of PLAN) {
  const { scenario, runs, count } = step
  console.log(`${scenario.name}: ${scenario.about}`)
  const cases = Object.keys(SIDES).map((contender) => ({ contender, count, runs, entities: ENTITIES }))
  const options = { scriptFolder, profile: flags.profile, runs: flags.runs && Number(flags.runs) }
  const results = await runCases(scenario, cases, options)
  if (Object.values(results).some(({ error }) => error)) process.exitCode = 1
  else rows.push(rowOf(step, results))
}
console.log(
  ['\n| Median | Plain | Encrypted | Ratio | Target |', '|---|---|---|---|---|', ...rows].join('\n'),
)
