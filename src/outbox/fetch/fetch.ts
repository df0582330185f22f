import { demand, describeValue, ignore, messageOf } from '../../core/errors.js'
import { isPlainObject } from '../../core/json.js'
import { failAsUnstored } from '../../core/secrets.js'
import { matchesRoute } from '../../core/urls.js'
import type { Outbox } from '../api.js'
import type { Coverage } from '../options.js'
import { OWN_REQUEST, type Ports } from '../ports.js'
import { isWrite } from '../queue/freeze.js'
import { checkWhenQueued, type Settings } from '../settings.js'
import { responseFrom } from './responses.js'
import { type Call, callOf, type StoringParts, storeCall } from './storing.js'
import { type WaitParts, waitForReply } from './wait.js'

interface FetchParts extends WaitParts, StoringParts {
  ports: WaitParts['ports'] & Pick<Ports, 'passThrough' | 'hash'>
  cancel(operationId: string): Promise<unknown>
}

type Covered = Exclude<Coverage, boolean>

const QUEUED = 'holdpost-queued'
const NO_COVERS =
  "outbox.fetch stores only the writes that covers names. Add to createOutbox: covers: ['/api/notes']"

/** `outbox.fetch`: stores a write, then gives the server's answer for as long as the server lives. */
export function createFetch(parts: FetchParts): Outbox['fetch'] {
  const { settings, ports } = parts
  /** Set while an async `covers` decides, so that later calls cannot overtake. */
  let deciding: Promise<unknown> | undefined
  return async (input, init) => {
    const request = new Request(input instanceof Request ? input : new URL(input, settings.baseUrl), init)
    if (!isWrite(request.method) || request.url.endsWith(OWN_REQUEST)) return ports.passThrough(request)
    const call = callOf(request, input, init)
    let covered = coverageOf(request, settings)
    if (deciding || covered instanceof Promise) {
      const before = deciding
      const turn = Promise.all([covered, before])
      const mine = turn
        .then(ignore, () => before)
        .finally(() => {
          if (deciding === mine) deciding = undefined
        })
      deciding = mine
      ;[covered] = await turn
    }
    demand(
      typeof covered === 'boolean' || isPlainObject(covered),
      `covers gave ${describeValue(covered)}, not true, false or write options`,
    )
    if (!covered) return ports.passThrough(request)
    return storeAndWait(parts, call, covered === true ? {} : covered)
  }
}

function coverageOf(request: Request, { covers, pageOrigin }: Settings): Coverage | Promise<Coverage> {
  demand(covers, NO_COVERS)
  if (typeof covers !== 'function') return matchesRoute(covers, request.url, pageOrigin)
  const copy = request.clone()
  const covered = covers(copy)
  // A copy that nobody reads would keep the whole body in memory a second time.
  const release = (): void => void (copy.bodyUsed || copy.body?.cancel().catch(ignore))
  Promise.resolve(covered).then(release, release)
  return covered
}

async function storeAndWait(parts: FetchParts, call: Call, covered: Covered): Promise<Response> {
  const { url, signal } = call.request
  const { whenQueued = parts.settings.whenQueued, ...options } = covered
  checkWhenQueued(whenQueued)
  signal.throwIfAborted()
  const { operationId, secretField = '', requestAgain } = await storeCall(parts, call, options)
  if (!operationId) return parts.ports.passThrough(requestAgain()).catch(failAsUnstored(secretField))
  const cancel = (): unknown => parts.cancel(operationId).catch(ignore)
  const reply = await waitForReply(parts, { operationId, url, signal, waitsToTheEnd: whenQueued === 'wait' })
  if (reply?.live || reply?.stream === 'open') signal.addEventListener('abort', cancel)
  if (reply) return reply.original ?? responseFrom(reply, url, signal)
  if (signal.aborted) {
    cancel()
    throw signal.reason
  }
  if (typeof whenQueued === 'function') {
    try {
      const response = await whenQueued({ operationId, request: requestAgain() })
      if (response instanceof Response) return response
      throw new Error(`it gave ${describeValue(response)}, not a Response`)
    } catch (error) {
      // The write is stored, so a hook that fails must not fail the call: the caller would make the write twice.
      parts.notifier.report('whenQueued', `The whenQueued option failed: ${messageOf(error)}`)
    }
  }
  const headers = { 'content-type': 'application/json', [QUEUED]: operationId }
  return responseFrom({ status: 202, headers, body: JSON.stringify({ queued: true, operationId }) }, url)
}
