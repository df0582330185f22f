import { relative } from 'node:path'
import { CONTENDERS, PEERS } from './contenders.mjs'
import { buildBackend, buildPage } from './harness/build.mjs'
import { describeEnvironment } from './harness/environment.mjs'
import { makeScratchFolder } from './harness/folders.mjs'
import { profileFolder } from './harness/profiler.mjs'
import { runCases } from './harness/schedule.mjs'
import { installPeers } from './install.mjs'
import { readOptions } from './options.mjs'
import { printSummary, writeDocs } from './report/index.mjs'
import { addToPublished, loadResults, newResultsFile, publishedFile, saveResults } from './results.mjs'

const shown = (path) => relative(process.cwd(), path)

async function measure(options, resultsFile) {
  const plan = options.scenarios
    .map((scenario) => [
      scenario,
      scenario.cases(options.count).filter((c) => options.contenders.has(c.contender)),
    ])
    .filter(([, cases]) => cases.length > 0)
  if (plan.length === 0) stop('None of these contenders takes part in these scenarios.')
  const contenders = new Set(plan.flatMap(([, cases]) => cases.map(({ contender }) => contender)))
  if ([...contenders].some((name) => PEERS.includes(CONTENDERS[name].script))) installPeers()

  const scriptFolder = makeScratchFolder()
  await buildBackend(scriptFolder)
  for (const contender of contenders) await buildPage(scriptFolder, CONTENDERS[contender])

  const results = { environment: describeEnvironment(), count: options.count, scenarios: {}, seconds: {} }
  for (const [scenario, cases] of plan) {
    console.log(`${scenario.name}: ${scenario.about}`)
    const start = Date.now()
    results.scenarios[scenario.name] = await runCases(scenario, cases, { ...options, scriptFolder })
    results.seconds[scenario.name] = Math.round((Date.now() - start) / 1000)
    console.log(`  (${results.seconds[scenario.name]} s)`)
    saveResults(resultsFile, results)
  }
  return results
}

function stop(message) {
  console.error(message)
  process.exit(2)
}

function publish(results) {
  saveResults(publishedFile, results)
  writeDocs(results)
  console.log('Rewrote the figures in docs/performance.md, and docs/performance.svg.')
}

const options = readOptions()
if (options.render) {
  publish(loadResults(options.render))
} else {
  const resultsFile = newResultsFile()
  const results = await measure(options, resultsFile)
  printSummary(results)
  console.log(`Every sample is in ${shown(resultsFile)}.`)
  if (options.profile) console.log(`The last run's profiles are in ${shown(profileFolder)}.`)
  if (options.isFull) publish(results)
  else if (options.writeDocs) publish(addToPublished(results))

  const failures = Object.values(results.scenarios)
    .flatMap(Object.values)
    .filter(({ error }) => error)
  if (failures.length > 0) {
    console.error(`Failed cases: ${failures.length}. See FAILED above.`)
    process.exitCode = 1
  }
}
