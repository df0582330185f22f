import { isWithin } from '../../../core/backoff.js'
import { messageOf } from '../../../core/errors.js'
import { bodyValue } from '../../../core/json.js'
import { remember } from '../../../core/memory.js'
import type { Attempt, OperationRecord } from '../../../core/records.js'
import { originOf } from '../../../core/urls.js'
import { mayRepeat } from '../../../core/verdict.js'
import { authorise } from '../../guard/exchange.js'
import { WrongUser } from '../../guard/session.js'
import { ownLocalIds } from '../../ledger/local-ids.js'
import type { Ports } from '../../ports.js'
import type { Frozen } from '../../queue/freeze.js'
import { checkEdit, refreeze } from '../../queue/refreeze.js'
import type { Transaction } from '../../store/transaction.js'
import type { Verdict } from '../flights.js'
import { askHook } from '../judging/hooks.js'
import { bodyOf } from './requests.js'
import { type Sending, sentOperation } from './sending.js'

// A request that `beforeSend` has just rewritten leaves as it is, unless it has had to wait this long.
const FRESH_MS = 30_000

/** Asks the app's `beforeSend`, and remembers which operations it has just rewritten. */
export class Rewriter {
  readonly #rewritten = new Map<string, { at: number; payloadHash: string }>()

  /** Gives verdicts in place of the attempt if anything has changed, since that is stored before it goes. */
  async rewrite(sendings: Sending[]): Promise<Verdict[] | undefined> {
    const verdicts = await Promise.all(
      sendings.map((sending) =>
        this.#ask(sending).then(
          (rewritten): Verdict => ({ unsent: true, rewritten }),
          (error): Verdict => ({
            unsent: true,
            error: sending.signal.aborted || error instanceof WrongUser ? undefined : messageOf(error),
            failure: 'app_error',
          }),
        ),
      ),
    )
    if (verdicts.some((verdict) => 'error' in verdict || ('rewritten' in verdict && verdict.rewritten)))
      return verdicts
    for (const { item } of sendings) this.#rewritten.delete(item.operation.operationId)
  }

  async #ask(sending: Sending): Promise<Frozen | undefined> {
    const { courier, item, payload, signal } = sending
    const { settings, ports } = courier
    const { operation, attempt } = item
    const { method, dialect, safeToRepeat = false, operationId } = operation
    // A key protects only the very same request.
    const isFrozen = attempt.inDoubt && !mayRepeat({ server: 'plain', method, dialect, safeToRepeat })
    const last = this.#rewritten.get(operationId)
    const isFresh =
      last?.payloadHash === operation.payloadHash && isWithin(last.at, FRESH_MS, ports.clock.now())
    if (isFrozen || isFresh) return

    // The hook may ask the server, which must not answer for another user.
    await authorise(courier, item.url, { signal })
    const sent = bodyOf(item, payload)
    const body = sent instanceof Blob ? await sent.arrayBuffer() : sent
    // The hook always starts from the request as it was submitted, so it migrates nothing twice.
    const { url, headers, format } = operation.submitted ?? { ...operation, url: item.url }
    const submittedBody = payload.submitted ? payload.submitted.body : body
    const submitted = { url, headers, format }
    let isNewBody = false
    const call = async (): Promise<Frozen | undefined> => {
      const shown = {
        url,
        headers: { ...headers },
        body: submittedBody,
        value: bodyValue(format, submittedBody),
      }
      const edit = await settings.beforeSend?.({ ...sentOperation(sending), ...shown })
      if (edit == null) return
      checkEdit(edit, 'its result')
      isNewBody = edit.body !== undefined
      return refreeze(courier, { ...operation, ...submitted, submitted: undefined }, edit, submittedBody)
    }
    const frozen = await askHook(sending, 'beforeSend', call, '', () => true)
    const isSame =
      frozen?.url === item.url &&
      (frozen.payload.body === body || frozen.payloadHash === operation.payloadHash)
    if (!frozen || isSame) return
    remember(this.#rewritten, operationId, { at: ports.clock.now(), payloadHash: frozen.payloadHash })
    const kept = isNewBody ? { body: submittedBody } : undefined
    return { ...frozen, submitted, payload: { body: frozen.payload.body, submitted: kept } }
  }
}

/** The operation keeps its id and its place. */
export async function storeRewritten(
  tx: Transaction,
  { ports }: { ports: Pick<Ports, 'uuid'> },
  operation: OperationRecord,
  attempt: Attempt,
  rewritten: Frozen,
): Promise<void> {
  const payload = { ...(await tx.operations.payloadOf(operation)), ...rewritten.payload }
  const uses = rewritten.uses && (await ownLocalIds(tx, rewritten.uses))
  const next = { ...operation, ...rewritten, uses, payload }
  if (attempt.inDoubt) {
    // The server may hold the old key for the old request, and its answers to the new one say nothing of that.
    next.key = ports.uuid()
    attempt.guarantee = 'plain'
  }
  tx.operations.removePayload(operation)
  tx.operations.add(next)
  tx.meta.origins[originOf(next.url)] ??= 0
}
