/** The entry of a process that plays seeds. `launch.mjs` bundles it, gives it its job and reads its lines. */
import { EXEMPTIONS } from './checks/exemptions.js'
import { runSeed } from './run.js'

const { first, last, stride, check, scenario, trace, maxFailures } = JSON.parse(process.argv[2] as string)
const tell = (message: object) => process.stdout.write(`${JSON.stringify(message)}\n`)
// An exemption that is never used shows as 0.
const reached = Object.fromEntries(Object.keys(EXEMPTIONS).map((name) => [`exemption: ${name}`, 0]))

// A failure's stack shows in its trace. The many errors that faults cause need none.
if (!trace) Error.stackTraceLimit = 0

for (let seed = first, failures = 0; seed <= last && failures < maxFailures; seed += stride) {
  const violation = await runSeed(seed, {
    check,
    scenario,
    reached,
    trace: trace ? (line) => tell({ line }) : undefined,
  })
  if (violation) failures++
  tell({ seed, violation })
}
const { user, system } = process.cpuUsage()
tell({ reached, cpuMs: (user + system) / 1000 })
