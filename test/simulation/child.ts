/** The entry of a process that plays seeds. `launch.mjs` bundles it and gives it its job. */
import { runSeed } from './run.js'

const { first, last, stride, check, scenario, trace, maxFailures } = JSON.parse(process.argv[2] as string)
const report = { seeds: 0, failures: [] as object[], reached: {}, trace: [] as string[], cpuMs: 0 }

for (let seed = first; seed <= last && report.failures.length < maxFailures; seed += stride) {
  const violation = await runSeed(seed, {
    check,
    scenario,
    reached: report.reached,
    trace: trace ? (line) => report.trace.push(line) : undefined,
  })
  if (violation) report.failures.push({ seed, ...violation })
  report.seeds++
}
const { user, system } = process.cpuUsage()
report.cpuMs = (user + system) / 1000
process.stdout.write(JSON.stringify(report))
