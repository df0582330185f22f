import { demand, demandKnown, HoldpostError } from '../core/errors.js'
import { operationIdAt } from '../core/ids.js'

import { applyPatch, bodyValue, isMergePatch, isObject } from '../core/json.js'

import type { Labels } from '../core/types.js'
import type { Outbox, Submission } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import { storedName } from '../outbox/ledger/local-ids.js'
import type { RequestEdit } from '../outbox/options.js'
import type { Frozen } from '../outbox/queue/freeze.js'
import { checkEdit } from '../outbox/queue/refreeze.js'
import { isName } from '../outbox/settings.js'
import type { Transaction } from '../outbox/store/transaction.js'

import { type Approval, completeApproval, editedWrite, planApproval } from './proposal-approval.js'

import { type Answered, keyOf, proposalWithKey, pruneKeys, storeKey } from './proposal-keys.js'
import { closeProposal, knownParents, openProposal, type ProposalRecord } from './proposal-records.js'
import { isSameStanding, type Standing, standingOf } from './proposal-standing.js'

export interface Proposal extends Labels {
  proposalId: string
  entityId: string
  method: string
  url: string
  proposedAt: number
  /** The body, when it is JSON or text, and its size in bytes. */
  value?: unknown
  size: number
  /** The value that the agent began from, and the one that the write would give, where they are known. */
  baseValue?: unknown
  result?: unknown
  /** The person has saved, deleted or typed in the record on this device since the agent read it. */
  outdated: boolean
  /** The proposal is outdated because the person has deleted the record. */
  recordDeleted: boolean
}

/**
 * Stores a write that waits for a person's word. Nothing is sent until `approve`. A `key` that was given
 * before, in any tab, stores nothing and gives the first proposal's id, even if that has been answered. A key lasts a year.
 */
export async function propose(
  outbox: Outbox,
  submission: Submission,
  options: { key?: string } = {},
): Promise<{ proposalId: string }> {
  demandKnown(options, ['key'], 'propose')
  const { key } = options
  demand(key === undefined || isName(key), 'key must be a string')
  const { capture, queue, uuid } = extensionOf(outbox)
  return queue.inOrder(capture(submission), async (tx, frozen) => {
    await pruneKeys(tx)
    const earlier = key && (await proposalWithKey(tx, key))
    if (earlier) return { proposalId: earlier }
    const proposalId = operationIdAt(++tx.meta.submits, uuid())
    await openProposal(tx, { proposalId, proposedAt: tx.time.wall, frozen })
    if (key) storeKey(tx, key, proposalId)
    tx.news.entityIds.add(await storedName(tx, frozen.entityId))
    return { proposalId }
  })
}

/** The proposals that nobody has answered, the oldest first. */
export async function listProposals(
  outbox: Outbox,
  options: { entityId?: string } = {},
): Promise<Proposal[]> {
  demandKnown(options, ['entityId'], 'listProposals')
  const extension = extensionOf(outbox)
  return extension.read(async (tx) => {
    const wanted = options.entityId && (await storedName(tx, options.entityId))
    const proposals = (await tx.extras.under<ProposalRecord>(['proposal'])).map(async (record) => {
      const entityId = await storedName(tx, record.frozen.entityId)
      if (wanted && entityId !== wanted) return []
      return describeProposal(record, entityId, await standingOf(tx, extension, record))
    })
    return (await Promise.all(proposals)).flat()
  })
}

function describeProposal(
  { proposalId, proposedAt, frozen }: ProposalRecord,
  entityId: string,
  { base: baseValue, isOutdated: outdated, isDeleted: recordDeleted }: Standing,
): Proposal {
  const { method, url, size, version, meta, format, payload } = frozen
  const value = bodyValue(format, payload.body)
  const result =
    method === 'PATCH' && isObject(value) ? applyPatch(baseValue, value, isMergePatch(frozen)) : value
  const request = { entityId, method, url, size, version, meta, value }
  return { proposalId, proposedAt, ...request, baseValue, result, outdated, recordDeleted }
}

/** An open proposal, or else how it was answered, by its receipt or its key. */
async function findProposal(tx: Transaction, proposalId: string): Promise<ProposalRecord | Answered> {
  demand(isName(proposalId), 'proposalId must be a string')
  const open = await tx.extras.get<ProposalRecord>(['proposal', proposalId])
  const receipt = open ? undefined : await tx.receipts.get(proposalId)
  const found = open ?? (receipt?.proposal?.proposalId === proposalId ? receipt : await keyOf(tx, proposalId))
  if (found) return found
  throw new HoldpostError('unknown_operation', `No proposal has the id ${proposalId}`)
}

function earlierApproval(proposalId: string, { outcome, replacedBy }: Answered): { operationId: string } {
  if (replacedBy) return { operationId: replacedBy }
  throw new HoldpostError(
    'already_answered',
    `The proposal ${proposalId} was ${outcome ? 'declined' : 'answered long ago'}`,
  )
}

/**
 * Queues a proposal, as it is or edited. Approving it again, in any tab, gives the same operation. An outdated
 * one is merged with the person's changes; where they overlap, its operation is in review from the start.
 */
export async function approve(
  outbox: Outbox,
  proposalId: string,
  edit?: RequestEdit,
): Promise<{ operationId: string }> {
  if (edit !== undefined) checkEdit(edit, 'approve')
  const extension = extensionOf(outbox)
  const { read, queue } = extension
  const isEdited = edit?.body !== undefined || edit?.url !== undefined
  const found = isEdited ? await read((tx) => findProposal(tx, proposalId)) : undefined
  const edited =
    edit && found && 'frozen' in found ? await editedWrite(extension, found.frozen, edit) : undefined

  // A plan is made outside the transaction, and holds only if the record still stands as it did then.
  let plan: { approval: Approval; standing: Standing } | undefined
  for (;;) {
    const step = await queue.afterEarlier<{ operationId: string } | { write: Frozen; standing: Standing }>(
      async (tx) => {
        const record = await findProposal(tx, proposalId)
        if (!('frozen' in record)) return earlierApproval(proposalId, record)
        const { frozen, proposedAt } = record
        const write = edited ?? frozen
        const standing = await standingOf(tx, extension, record)
        const isUntouched = !standing.saveIds.length && !standing.draft
        const approval = isUntouched
          ? { write }
          : plan && isSameStanding(plan.standing, standing) && plan.approval
        if (!approval) return { write, standing }

        const proposal = { proposalId, proposedAt, answer: edited ? 'edited' : 'approved' } as const
        const parents = await knownParents(tx, frozen)
        const dependsOn = parents.length ? parents : undefined
        const operationId = await queue.append(tx, { ...approval.write, proposal, dependsOn })
        await completeApproval(tx, operationId, approval, standing)
        await closeProposal(tx, record, proposal.answer, operationId)
        return { operationId }
      },
    )
    if (!('standing' in step)) return step
    plan = { standing: step.standing, approval: await planApproval(extension, step.write, step.standing) }
  }
}

/** Ends a proposal unsent. Declining it again changes nothing. */
export async function decline(outbox: Outbox, proposalId: string): Promise<void> {
  await extensionOf(outbox).queue.afterEarlier(async (tx) => {
    const record = await findProposal(tx, proposalId)
    if ('frozen' in record) await closeProposal(tx, record, 'declined')
    else if (record.replacedBy)
      throw new HoldpostError(
        'already_answered',
        `The proposal ${proposalId} was approved. Cancel its operation instead`,
      )
  })
}
