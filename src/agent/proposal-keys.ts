/** A key outlasts the ledger, with its proposal's answer, since an old message may be read and proposed from again. */
import type { ReceiptRecord } from '../core/records.js'
import type { Transaction } from '../outbox/store/transaction.js'

const KEY_LIFE_MS = 365 * 86_400_000
// More than the one key that a call adds, so old keys cannot pile up.
const PRUNED_PER_CALL = 20

/** How a proposal was answered. Both fields are absent if an older release stored the answer. */
export type Answered = Partial<Pick<ReceiptRecord, 'outcome' | 'replacedBy'>>

interface KeyRecord extends Answered {
  key: string
  proposalId: string
  storedAt: number
}

export function keyOf(tx: Transaction, proposalId: string): Promise<KeyRecord | undefined> {
  return tx.extras.get(['keyed-proposal', proposalId])
}

export function storeKey(tx: Transaction, key: string, proposalId: string): void {
  tx.extras.put(['proposal-key', key], proposalId)
  tx.extras.put(['keyed-proposal', proposalId], { key, proposalId, storedAt: tx.time.wall })
}

export async function proposalWithKey(tx: Transaction, key: string): Promise<string | undefined> {
  const proposalId = await tx.extras.get<string>(['proposal-key', key])
  // An older release stored the key alone.
  if (proposalId && !(await keyOf(tx, proposalId))) storeKey(tx, key, proposalId)
  return proposalId
}

export async function noteAnswer(tx: Transaction, proposalId: string, answered: Answered): Promise<void> {
  const record = await keyOf(tx, proposalId)
  if (record)
    tx.extras.put(['keyed-proposal', proposalId], { ...record, ...answered, storedAt: tx.time.wall })
}

/** Deletes the keys of proposals that were answered over a year ago. It goes round them all, a page for each call. */
export async function pruneKeys(tx: Transaction): Promise<void> {
  const from = (await tx.extras.get<string>(['proposal-keys-pruned'])) ?? ''
  const page = await tx.extras.under<KeyRecord>(['keyed-proposal'], from, PRUNED_PER_CALL)
  for (const { key, proposalId, storedAt } of page) {
    if (tx.time.wall - storedAt < KEY_LIFE_MS || (await tx.extras.get(['proposal', proposalId]))) continue
    tx.extras.delete(['proposal-key', key])
    tx.extras.delete(['keyed-proposal', proposalId])
  }
  const next = page[PRUNED_PER_CALL - 1]?.proposalId ?? ''
  if (next !== from) tx.extras.put(['proposal-keys-pruned'], next)
}
