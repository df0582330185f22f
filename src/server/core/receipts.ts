import { RECEIPT, REPLAYED, ROLLED_BACK } from '../../protocol/headers.js'
import { type Answer, isFinal } from './answer.js'
import { askAnswerError } from './context.js'
import { within } from './deadline.js'
import { ANY_REQUEST, type Fingerprint } from './fingerprint.js'
import type { Settings } from './options.js'
import { type Outcome, outcomeOf } from './outcome.js'
import { busy, problem, problemOfFault } from './problems.js'
import type { Claim, KeyState, StoredReceipt, StoreTransaction, Work } from './store.js'

/** How a batch governs one of its operations. It awaits the outcome's `flush`, so the commit may be shared. */
export interface InBatch {
  /** Called as it begins to wait for the database. Gives how long it may. */
  wait(): number
  /** Called once the database is free. Throws if the operation is to be left for a later batch. */
  start(): void
  /** Called with the handler's answer, before the next operation can get the database. */
  hear(answer: Answer): void
}

export interface Attempt<Tx> {
  /** Left out for a request without a key, which gets a transaction but no receipt. */
  claim: Claim | undefined
  fingerprint: Fingerprint
  work: Work
  inBatch?: InBatch | undefined
  run(transaction: StoreTransaction<Tx>): Promise<Answer>
}

/** Runs the attempt unless its key is known, and commits its writes and its receipt together. */
export async function runOnce<Tx>(settings: Settings<Tx>, attempt: Attempt<Tx>): Promise<Outcome> {
  try {
    return await transact(settings, attempt)
  } catch (error) {
    const fault = settings.store.faultOf?.(error)
    if (!fault) throw error
    if (fault === 'contention')
      return { ...outcomeOf(busy('Another transaction got in its way.').answer), error }
    // The error may have ended the transaction, so the refusal is stored in a new one.
    const refuse = async () => (await askAnswerError(settings, error)) ?? problemOfFault(fault)
    return { ...(await transact(settings, { ...attempt, run: refuse })), error }
  }
}

/** Races a `cancelled` receipt against the operation, and gives what a copy of it would now be told. */
export async function cancel<Tx>(settings: Settings<Tx>, claim: Claim): Promise<Outcome> {
  const outcome = await runOnce(settings, {
    claim: { ...claim, wait: true },
    fingerprint: ANY_REQUEST,
    // At a higher level it would not see the receipt that it waited for.
    work: { user: claim.user, isolation: 'read committed' },
    run: async () => problem('cancelled', 'The operation did not take effect, and never will.'),
  })
  const won = outcome.type === 'refused' && RECEIPT in outcome.answer.headers
  return won ? { ...outcome, type: 'cancelled' } : outcome
}

async function transact<Tx>(settings: Settings<Tx>, attempt: Attempt<Tx>): Promise<Outcome> {
  const transaction = await begin(settings, attempt)
  try {
    const { claim, fingerprint } = attempt
    attempt.inBatch?.start()
    const known = claim && recall(transaction, claim, fingerprint)
    // A replay commits too: the receipt that it read may belong to a shared commit that is not on disk yet.
    if (known) return await commit(settings, transaction, attempt, known)

    const answer = await within(settings, settings.timeoutMs, 'The handler', attempt.run(transaction))
    attempt.inBatch?.hear(answer)
    if (answer.status >= 400 || ROLLED_BACK in answer.headers) {
      answer.startStream = undefined
      if (!isFinal(answer.status)) return outcomeOf(answer)
      await within(settings, settings.timeoutMs, 'Undoing', transaction.undo())
    }
    if (!claim) return await commit(settings, transaction, attempt, outcomeOf(answer))

    const { status, headers, body } = answer
    const storedAt = Math.floor(settings.now())
    const receipt = { fingerprint: fingerprint.value, status, headers, body, storedAt }
    answer.headers = Object.assign({}, headers, { [RECEIPT]: String(storedAt) })
    return await commit(settings, transaction, attempt, outcomeOf(answer), receipt)
  } finally {
    await transaction.rollback()
  }
}

function recall(state: KeyState, claim: Claim, fingerprint: Fingerprint): Outcome | undefined {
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

function replay(receipt: StoredReceipt, fingerprint: Fingerprint): Outcome {
  if (!fingerprint.matches(receipt.fingerprint)) {
    return outcomeOf(
      problem('key-reused', 'The first request with this key had another method, URL or body.'),
    )
  }
  const headers = { ...receipt.headers, [RECEIPT]: String(receipt.storedAt), [REPLAYED]: 'true' }
  return { type: 'replayed', answer: { status: receipt.status, headers, body: receipt.body } }
}

/** Waits longer than a handler may run, so that one hung handler does not fail those behind it. */
async function begin<Tx>(
  settings: Settings<Tx>,
  { claim, work, inBatch }: Attempt<Tx>,
): Promise<StoreTransaction<Tx>> {
  const beginning = settings.store.begin(claim, 2 * settings.timeoutMs, work)
  try {
    const waitMs = inBatch?.wait() ?? 2 * settings.timeoutMs
    return await within(settings, waitMs, 'Waiting for the database', beginning)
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
  { claim, inBatch }: Attempt<Tx>,
  outcome: Outcome,
  receipt?: StoredReceipt,
): Promise<Outcome> {
  if (inBatch && transaction.commitLater)
    return Object.assign(outcome, { flush: transaction.commitLater(receipt) })
  // A store that shares commits may share this one too, and then it can wait for one more handler.
  const turns = claim?.mayShareCommit && transaction.commitLater ? 2 : 1
  await within(settings, turns * settings.timeoutMs, 'The commit', transaction.commit(receipt))
  return outcome
}
