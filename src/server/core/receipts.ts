import { Buffer } from 'node:buffer'
import { createHash } from 'node:crypto'
import { RECEIPT, REPLAYED } from '../../protocol/headers.js'
import { type Answer, isFinal, NO_BYTES } from './answer.js'
import { within } from './deadline.js'
import type { Settings } from './options.js'
import { type Outcome, outcomeOf } from './outcome.js'
import { problem } from './problems.js'
import type { Claim, KeyState, StoredReceipt, StoreTransaction } from './store.js'

export interface Attempt<Tx> {
  /** Left out for a request without a key, which gets a transaction but no receipt. */
  claim: Claim | undefined
  fingerprint: Uint8Array
  /** The caller will await the outcome's `flush`, so the commit may be shared. */
  shareCommit: boolean
  run(tx: Tx): Promise<Answer>
}

export function fingerprintOf(method: string, target: string, body: Uint8Array): Uint8Array {
  return createHash('sha256').update(`${method} ${target}\n`).update(body).digest()
}

/** Runs the attempt unless its key is known, and commits its writes and its receipt together. */
export async function runOnce<Tx>(settings: Settings<Tx>, attempt: Attempt<Tx>): Promise<Outcome> {
  const transaction = await begin(settings, attempt.claim)
  try {
    const { claim, fingerprint } = attempt
    const known = claim && recall(transaction, claim, fingerprint)
    // This commits too: what it read may belong to a shared commit that is not on disk yet.
    if (known) return await commit(settings, transaction, attempt, known)

    const answer = await within(settings, settings.timeoutMs, 'The handler', attempt.run(transaction.tx))
    if (!isFinal(answer.status)) return outcomeOf(answer)
    if (answer.status >= 400) await within(settings, settings.timeoutMs, 'Undoing', transaction.undo())
    if (!claim) return await commit(settings, transaction, attempt, outcomeOf(answer))

    const { status, headers, body, cookies } = answer
    const receipt = { fingerprint, status, headers, body, storedAt: Math.floor(settings.now()) }
    const stamped = Object.assign({}, headers, { [RECEIPT]: String(receipt.storedAt) })
    const outcome = outcomeOf({ status, headers: stamped, body, cookies })
    return await commit(settings, transaction, attempt, outcome, receipt)
  } finally {
    await transaction.rollback()
  }
}

/** Races a `cancelled` receipt against the operation, and gives what a copy of it would now be told. */
export async function cancel<Tx>(settings: Settings<Tx>, claim: Claim): Promise<Outcome> {
  const outcome = await runOnce(settings, {
    claim: { ...claim, wait: true },
    fingerprint: NO_BYTES,
    shareCommit: false,
    run: async () => problem('cancelled', 'The operation did not take effect, and never will.'),
  })
  const won = outcome.type === 'refused' && RECEIPT in outcome.answer.headers
  return won ? { ...outcome, type: 'cancelled' } : outcome
}

function recall(state: KeyState, claim: Claim, fingerprint: Uint8Array): Outcome | undefined {
  if (state.receipt) return replay(state.receipt, fingerprint)
  if (state.running) {
    const headers = { 'retry-after': '1' }
    return { type: 'refused', answer: problem('key-running', 'Send it again shortly.', { headers }) }
  }
  if (claim.send && claim.send.number <= state.floor) {
    return outcomeOf(
      problem('outcome-unknown', 'It may have run before its receipt expired. It was not run now.'),
    )
  }
  return undefined
}

function replay(receipt: StoredReceipt, fingerprint: Uint8Array): Outcome {
  const involvesCancel = receipt.fingerprint.length === 0 || fingerprint.length === 0
  if (!involvesCancel && Buffer.compare(receipt.fingerprint, fingerprint) !== 0) {
    return outcomeOf(
      problem('key-reused', 'The first request with this key had another method, URL or body.'),
    )
  }
  const headers = { ...receipt.headers, [RECEIPT]: String(receipt.storedAt), [REPLAYED]: 'true' }
  return { type: 'replayed', answer: { status: receipt.status, headers, body: receipt.body } }
}

/** Waits longer than a handler may run, so that one hung handler does not fail those behind it. */
async function begin<Tx>(settings: Settings<Tx>, claim: Claim | undefined): Promise<StoreTransaction<Tx>> {
  const beginning = settings.store.begin(claim, 2 * settings.timeoutMs)
  try {
    return await within(settings, 2 * settings.timeoutMs, 'Waiting for the database', beginning)
  } catch (error) {
    beginning.then(
      (late) => late.rollback(),
      () => undefined,
    )
    throw error
  }
}

async function commit<Tx>(
  settings: Settings<Tx>,
  transaction: StoreTransaction<Tx>,
  { claim, shareCommit }: Attempt<Tx>,
  outcome: Outcome,
  receipt?: StoredReceipt,
): Promise<Outcome> {
  if (shareCommit && transaction.commitLater)
    return Object.assign(outcome, { flush: transaction.commitLater(receipt) })
  // A store that shares commits may share this one too, and then it can wait for one more handler.
  const turns = claim?.mayShareCommit && transaction.commitLater ? 2 : 1
  await within(settings, turns * settings.timeoutMs, 'The commit', transaction.commit(receipt))
  return outcome
}
