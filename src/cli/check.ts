import { randomUUID } from 'node:crypto'
import { endpointChecks } from './check-endpoint.js'
import { openEndpoint } from './check-envelopes.js'
import { gatewayChecks } from './check-gateway.js'
import { type Check, keyHeader, requireAccepted, routeChecks } from './check-route.js'
import { parseTarget, send, type Target, USAGE } from './check-target.js'

/** Runs `holdpost check` and gives its exit code. */
export async function check(args: string[]): Promise<number> {
  try {
    const target = parseTarget(args)
    if (target !== 'help') return await runChecks(target)
    console.log(USAGE)
    return 0
  } catch (error) {
    console.error(`holdpost check: ${(error as Error).message}`)
    return 2
  }
}

async function checksFor(target: Target): Promise<Check[]> {
  const endpoint = target.endpoint && (await openEndpoint(target, target.endpoint))
  const gateway = endpoint?.manifest?.gateway
  if (gateway) return gatewayChecks(target, endpoint, gateway)
  const key = randomUUID()
  const first = { key, seen: requireAccepted(await send(target, keyHeader(key))) }
  return [...routeChecks(target, first), ...(endpoint ? endpointChecks(target, endpoint, first) : [])]
}

async function runChecks(target: Target): Promise<number> {
  const checks = await checksFor(target)
  let failures = 0
  for (const { promise, run } of checks) {
    const finding = await run()
    if (finding === undefined) console.log(`holds    ${promise}`)
    else if (typeof finding !== 'string') console.log(`skipped  ${promise}: ${finding.skipped}`)
    else {
      console.log(`FAILS    ${promise}: ${finding}`)
      failures++
    }
  }
  if (!target.endpoint)
    console.log('skipped  Manifest, cancels and batches: no --endpoint was given. A gateway needs one')
  console.log(failures ? `\n${failures} of ${checks.length} checks failed.` : '\nAll that was tried holds.')
  return failures ? 1 : 0
}
