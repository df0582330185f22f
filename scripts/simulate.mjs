import { availableParallelism } from 'node:os'
import { parseArgs } from 'node:util'
import { PLANTED_BUGS } from '../test/simulation/planted-bugs.mjs'
import { ensureDependencies } from './install.mjs'

const PROGRESS_EVERY = 5000
const USAGE = `Usage: npm run simulate -- [options]
  --seeds <count>        how many seeds to play (default 10000)
  --from <seed>          the first of them (default 1)
  --seed <seed>          play one seed and print its trace
  --processes <count>    default: one for each core
  --max-failures <count> stop a process after this many (default 10)
  --check <name>         ignore all checks but this one
  --scenario <json>      override what the seeds pick, as in '{"server":"plain"}'
  --bug <name>           plant a bug: ${Object.keys(PLANTED_BUGS).join(', ')}`

function refuse(message) {
  console.error(`${message}\n\n${USAGE}`)
  process.exit(2)
}

function readOptions() {
  const names = ['seeds', 'from', 'seed', 'processes', 'max-failures', 'check', 'scenario', 'bug']
  const options = Object.fromEntries(names.map((name) => [name, { type: 'string' }]))
  try {
    return parseArgs({ options: { ...options, help: { type: 'boolean' } } }).values
  } catch (error) {
    refuse(error.message)
  }
}

const given = readOptions()
if (given.help) {
  console.log(USAGE)
  process.exit()
}
if (given.bug && !Object.hasOwn(PLANTED_BUGS, given.bug)) refuse(`There is no bug named ${given.bug}.`)

function numberOf(name, fallback) {
  const value = Number(given[name] ?? fallback)
  return Number.isSafeInteger(value) && value > 0
    ? value
    : refuse(`--${name} must be a whole number above 0.`)
}

function scenarioGiven() {
  try {
    return given.scenario && JSON.parse(given.scenario)
  } catch (error) {
    refuse(`--scenario must be JSON: ${error.message}`)
  }
}

const trace = given.seed !== undefined
const first = trace ? numberOf('seed') : numberOf('from', 1)
const count = trace ? 1 : numberOf('seeds', 10_000)
const job = {
  first,
  last: first + count - 1,
  processes: Math.min(count, numberOf('processes', availableParallelism())),
  maxFailures: numberOf('max-failures', 10),
  bug: PLANTED_BUGS[given.bug],
  check: given.check,
  scenario: scenarioGiven(),
  trace,
}

ensureDependencies()
const { describeFailure, ratesOf, simulate } = await import('../test/simulation/launch.mjs')
if (!trace) console.log(`Playing seeds ${job.first} to ${job.last}, ${job.processes} at a time.`)
const report = await simulate({
  ...job,
  onSeed({ seeds }, failure) {
    if (failure) console.log(describeFailure(failure))
    if (seeds % PROGRESS_EVERY === 0 && seeds < count) console.log(`${seeds} seeds played.`)
  },
})
const counts = Object.entries(report.reached).sort()
const table = (rows) => rows.map(([name, times]) => `${`${times}`.padStart(10)}  ${name}`).join('\n')
const isExemption = ([name]) => name.startsWith('exemption: ')
if (trace) console.log(report.trace.join('\n'))
else {
  console.log(`What the seeds reached:\n${table(counts.filter((row) => !isExemption(row)))}`)
  console.log(
    'How often a check let a broken rule pass (the reasons are in test/simulation/checks/exemptions.ts):',
  )
  console.log(
    table(counts.filter(isExemption).map(([name, times]) => [name.replace('exemption: ', ''), times])),
  )
  console.log('Rates, which a change must not raise by more than a tenth:')
  for (const [name, { times, of, share }] of Object.entries(ratesOf(report)))
    console.log(`${`${(share * 100).toFixed(2)}%`.padStart(10)}  ${name} (${times} of ${of})`)
}
const cost = `${(report.cpuMs / report.seeds).toFixed(1)} ms of processor time each`
console.log(`Seeds: ${report.seeds}, at ${cost}. Violations: ${report.failures.length}.`)
if (report.failures.length) {
  const same = ['bug', 'check', 'scenario']
    .map((name) => (given[name] ? ` --${name} '${given[name]}'` : ''))
    .join('')
  if (!trace) console.log(`For a trace: npm run simulate -- --seed ${report.failures[0].seed}${same}`)
  process.exitCode = 1
}
