import { randomInt } from 'node:crypto'
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { ensureDependencies } from './install.mjs'
import { root } from './run.mjs'

const USAGE = `Usage: npm run mutate -- [options] [places]
Makes small changes to a copy of src/core, src/outbox and src/server/core, and counts those that a quick test catches.
  --count <number>    how many changes to draw at random (default 300)
  --seed <number>     the same seed and source give the same sample (default: a random one)
  --survivors <file>  try only the changes that survived in this report
  --unreached         try nothing, and list every change that no test reaches
  --budget <seconds>  the processor time after which a change counts as a survivor (default 20)
  --report <file>     where to write the result (default .cache/mutate/report.json)
  places              draw only from these, as in src/core, src/core/pace.ts or src/core/pace.ts:12`

function refuse(message) {
  console.error(`${message}\n\n${USAGE}`)
  process.exit(2)
}

function readArguments() {
  const texts = ['count', 'seed', 'survivors', 'budget', 'report'].map((name) => [name, { type: 'string' }])
  const options = { ...Object.fromEntries(texts), unreached: { type: 'boolean' }, help: { type: 'boolean' } }
  try {
    return parseArgs({ options, allowPositionals: true })
  } catch (error) {
    refuse(error.message)
  }
}

const { values: given, positionals: places } = readArguments()
if (given.help) {
  console.log(USAGE)
  process.exit()
}

function numberOf(name, fallback) {
  const value = Number(given[name] ?? fallback)
  return Number.isSafeInteger(value) && value > 0
    ? value
    : refuse(`--${name} must be a whole number above 0.`)
}

function survivorsGiven() {
  try {
    const { results } = JSON.parse(readFileSync(given.survivors, 'utf8'))
    return new Set(results.filter(({ fate }) => fate !== 'caught').map(({ key }) => key))
  } catch (error) {
    refuse(`--survivors must name a report of this command: ${error.message}`)
  }
}

const count = numberOf('count', 300)
const seed = numberOf('seed', randomInt(1, 1e6))
const budgetMs = numberOf('budget', 20) * 1000
const survivors = given.survivors && survivorsGiven()
const cache = join(root, '.cache', 'mutate')
const reportFile = resolve(given.report ?? join(cache, 'report.json'))

ensureDependencies()
process.env.HOLDPOST_SUITE = 'quick'
const { hash, makeCopy } = await import('./mutation/copy.mjs')
const { survey, testsReaching } = await import('./mutation/survey.mjs')
const { startTester } = await import('./mutation/tester.mjs')
const { tryChange } = await import('./mutation/trial.mjs')

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'holdpost-mutate-')))
process.on('exit', () => rmSync(folder, { recursive: true, force: true }))
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))
const { changes, version } = makeCopy(root, folder)

const isIn = (place, change) =>
  `${change.place}:`.replaceAll('/', ':').startsWith(`${place.replace(/\/$/, '').replaceAll('/', ':')}:`)
for (const place of places) {
  if (!changes.some((change) => isIn(place, change))) refuse(`There is nothing to change in ${place}.`)
}
const candidates = changes.filter((change) => !places.length || places.some((place) => isIn(place, change)))
const describe = ({ place, action, code }) =>
  `${place}  ${action}: ${code.length > 100 ? `${code.slice(0, 99)}…` : code}`

function drawSample() {
  if (survivors) {
    const left = candidates.filter(({ key }) => survivors.has(key))
    console.log(`Of ${survivors.size} survivors, ${left.length} are still in the source.`)
    return left
  }
  console.log(`Seed ${seed} draws ${Math.min(count, candidates.length)} of ${candidates.length} changes.`)
  const lots = new Map(candidates.map((change) => [change, hash(`${seed} ${change.key}`)]))
  return candidates.toSorted((a, b) => (lots.get(a) < lots.get(b) ? -1 : 1)).slice(0, count)
}

async function trySample(tester, { tests, cpuMs }) {
  const sample = drawSample()
  const results = []
  mkdirSync(dirname(reportFile), { recursive: true })
  for (const change of sample) {
    const { key, place, action, code } = change
    const result = { key, place, action, code, ...(await tryChange(tester, tests, change, budgetMs)) }
    results.push(result)
    console.error(`${results.length}/${sample.length} ${result.fate}  ${describe(change)}`)
    writeFileSync(reportFile, JSON.stringify({ seed: survivors ? undefined : seed, results }, null, 1))
  }
  const left = results.filter(({ fate }) => fate !== 'caught')
  left.sort((a, b) => a.place.localeCompare(b.place, 'en', { numeric: true }))
  for (const result of left) console.log(`${result.fate.padEnd(11)}  ${describe(result)}`)
  const caught = results.length - left.length
  const { user, system } = process.cpuUsage()
  const minutes = results.reduce((sum, result) => sum + result.cpuMs, cpuMs + (user + system) / 1000) / 60_000
  console.log(
    `Caught: ${caught} of ${results.length} (${((100 * caught) / (results.length || 1)).toFixed(1)}%).`,
  )
  console.log(
    'That is a lower bound: tsc, and the tests that need a browser or a child process, did not run.',
  )
  console.log(`It took ${minutes.toFixed(1)} minutes of processor time. The report is ${reportFile}`)
}

const tester = await startTester(folder, changes.length)
try {
  const surveyed = await survey(tester, { folder, version, cache: join(cache, 'survey') })
  if (given.unreached) {
    const unreached = candidates.filter((change) => !testsReaching(surveyed.tests, change).length)
    for (const change of unreached) console.log(describe(change))
    console.log(`No test reaches ${unreached.length} of ${candidates.length} changes.`)
  } else await trySample(tester, surveyed)
} finally {
  await tester.close()
}
