import { randomUUID } from 'node:crypto'
import { endpointChecks } from './check-endpoint.js'
import { keyHeader, routeChecks } from './check-route.js'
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

async function runChecks(target: Target): Promise<number> {
  const key = randomUUID()
  const first = { key, seen: await send(target, keyHeader(key)) }
  if (first.seen.status >= 300) {
    throw new Error(
      `The route must accept a first write, but answered ${first.seen.status}. Check --method, --body and ` +
        `--header. It said: ${JSON.stringify(first.seen.body.slice(0, 300))}`,
    )
  }
  const checks = routeChecks(target, first)
  if (target.endpoint) checks.push(...(await endpointChecks(target, target.endpoint, first)))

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
  if (!target.endpoint) console.log('skipped  Manifest, cancels and batches: no --endpoint was given')
  console.log(failures ? `\n${failures} of ${checks.length} checks failed.` : '\nAll that was tried holds.')
  return failures ? 1 : 0
}
