import { unknownOperation } from '../core/errors.js'
import type { ProposalAnswer } from '../core/types.js'
import { addToLedger } from '../outbox/ledger/finish.js'
import type { Frozen } from '../outbox/queue/freeze.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { noteAnswer } from './proposal-keys.js'

/** A frozen write that no person has confirmed. It is outside the queue, and holds no lane. */
export interface ProposalRecord {
  /** A proposal's id sorts as an operation's does, so that its answer has a place in the ledger. */
  proposalId: string
  proposedAt: number
  frozen: Frozen
}

/** The ids in a write's `dependsOn` that name an operation, a receipt or another proposal. */
export async function knownParents(tx: Transaction, { dependsOn = [] }: Frozen): Promise<string[]> {
  const known: string[] = []
  for (const id of dependsOn)
    if (
      (await tx.operations.get(id)) ??
      (await tx.receipts.get(id)) ??
      (await tx.extras.get(['proposal', id]))
    )
      known.push(id)
  return known
}

export async function openProposal(tx: Transaction, record: ProposalRecord): Promise<void> {
  const { dependsOn } = record.frozen
  const known = await knownParents(tx, record.frozen)
  const unknown = dependsOn?.find((id) => !known.includes(id))
  if (unknown) throw unknownOperation(unknown)
  // While there are dependants the ledger prunes only commits, so a parent that is gone has committed.
  if (dependsOn) tx.meta.dependants++
  tx.extras.put(['proposal', record.proposalId], record)
}

/** What the ledger keeps of a proposal's answer. */
export async function closeProposal(
  tx: Transaction,
  { proposalId, proposedAt, frozen }: ProposalRecord,
  answer: ProposalAnswer,
  replacedBy?: string,
): Promise<void> {
  const outcome = replacedBy ? 'replaced' : 'discarded'
  await noteAnswer(tx, proposalId, { outcome, replacedBy })
  const { entityId, method, url, format, version, meta, payload } = frozen
  tx.extras.delete(['proposal', proposalId])
  if (frozen.dependsOn) tx.meta.dependants--
  tx.news.entityIds.add(entityId)
  addToLedger(tx, {
    ...{ operationId: proposalId, entityId, method, url, format, version, meta, replacedBy },
    body: typeof payload.body === 'string' ? payload.body : undefined,
    outcome,
    proposal: { proposalId, proposedAt, answer },
    settledAt: tx.time.wall,
    position: ++tx.meta.settles,
    offset: 0,
    bytes: 0,
  })
}
