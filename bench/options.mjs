import { parseArgs } from 'node:util'
import { CONTENDERS } from './contenders.mjs'
import { SCENARIOS } from './scenarios/index.mjs'

export const DEFAULT_COUNT = 1000

const USAGE = `Usage: npm run bench -- [options]

With no options it runs everything and rewrites the figures in docs/performance.md.

  --only <a,b>        these scenarios
  --contenders <a,b>  these contenders; the floors run whenever Holdpost does
  --runs <n>          samples of each case
  --count <n>         writes in a queue (default ${DEFAULT_COUNT})
  --profile           print where the page and the server spend their CPU time
  --write-docs        put this run's figures in the docs, over those of the last full run
  --render <file>     measure nothing, and rewrite the docs from a results file

Contenders: ${Object.keys(CONTENDERS).join(', ')}

Scenarios:
${SCENARIOS.map(({ name, about }) => `  ${name.padEnd(21)}${about}`).join('\n')}`

const FLAGS = {
  only: { type: 'string' },
  contenders: { type: 'string' },
  runs: { type: 'string' },
  count: { type: 'string' },
  profile: { type: 'boolean' },
  'write-docs': { type: 'boolean' },
  render: { type: 'string' },
  help: { type: 'boolean' },
}

function pick(flag, given, known) {
  const names = given?.split(',') ?? known
  const unknown = names.find((name) => !known.includes(name))
  if (unknown !== undefined) throw new Error(`--${flag} does not know "${unknown}".`)
  return names
}

function wholeNumber(flag, given) {
  if (given === undefined) return undefined
  if (!/^[1-9]\d*$/.test(given)) throw new Error(`--${flag} must be a whole number above 0.`)
  return Number(given)
}

function interpret(values) {
  const names = pick(
    'only',
    values.only,
    SCENARIOS.map(({ name }) => name),
  )
  const contenders = new Set(pick('contenders', values.contenders, Object.keys(CONTENDERS)))
  // Holdpost's targets need these too.
  if (contenders.has('holdpost'))
    for (const name of ['holdpost-keys', 'holdpost-growth', 'holdpost-field', 'raw-indexeddb', 'raw-fetch'])
      contenders.add(name)
  const count = wholeNumber('count', values.count) ?? DEFAULT_COUNT
  if (values['write-docs'] && (values.profile || count !== DEFAULT_COUNT)) {
    throw new Error('The docs take no figures from a run with --profile or another --count.')
  }
  return {
    scenarios: SCENARIOS.filter(({ name }) => names.includes(name)),
    contenders,
    count,
    runs: wholeNumber('runs', values.runs),
    profile: values.profile,
    render: values.render,
    writeDocs: values['write-docs'],
    isFull: Object.keys(values).every((flag) => flag === 'write-docs'),
  }
}

export function readOptions() {
  try {
    const { values } = parseArgs({ options: FLAGS })
    if (!values.help) return interpret(values)
    console.log(USAGE)
    process.exit(0)
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`)
    process.exit(2)
  }
}
