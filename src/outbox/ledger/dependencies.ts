import { isLocalId } from '../../core/ids.js'
import type { Needs } from '../../core/readiness.js'
import type { Lane, OperationRecord } from '../../core/records.js'
import type { Transaction } from '../store/transaction.js'

export async function needsOf(tx: Transaction, { uses, dependsOn }: OperationRecord): Promise<Needs> {
  const needs: Needs = { ids: {}, parents: [] }
  const awaits = (key: string, operationId: string | undefined): void => {
    needs.awaits ??= { key, operationId }
    if (operationId) needs.parents.push(operationId)
  }
  for (const localId of uses ?? []) {
    const record = await tx.localIds.get(localId)
    if (record?.serverId === undefined && record?.failure) needs.lacksId = true
    if (record?.serverId !== undefined) needs.ids[localId] = record.serverId
    else if (record?.failure)
      needs.failure ??= {
        cause: record.isUnnamed ? 'no_created_id' : 'parent_failed',
        explanation: record.failure,
      }
    else awaits(localId, record?.creator)
  }
  for (let operationId of dependsOn ?? []) {
    let receipt = await tx.receipts.get(operationId)
    while (receipt?.replacedBy) {
      operationId = receipt.replacedBy
      receipt = await tx.receipts.get(operationId)
    }
    // Neither queued nor in the ledger means committed: no other receipt is pruned under a dependant.
    if (receipt && receipt.outcome !== 'committed')
      needs.failure ??= { cause: 'parent_failed', explanation: parentFailure(receipt.outcome) }
    else if (!receipt && (await tx.operations.get(operationId))) awaits(operationId, operationId)
  }
  return needs
}

export function parentFailure(outcome: string): string {
  return `It depends on a change that was ${outcome}.`
}

export async function wakeDependants(tx: Transaction, key: string): Promise<void> {
  if (!tx.meta.counts.blockedLanes) return
  for (const lane of await tx.lanes.awaiting(key)) {
    lane.turn = lane.last
    tx.lanes.reopen(lane)
  }
}

/** Whether the lane would wait for itself, by way of others that are blocked, if its operation awaited this. */
export async function closesCycle(
  tx: Transaction,
  operationId: string,
  { entityId }: Lane,
  awaits: NonNullable<Needs['awaits']>,
): Promise<boolean> {
  let awaited = awaits.operationId
  if (awaited && awaited > operationId) tx.meta.waitsAhead = true
  const seen = new Set<string>()
  while (awaited && tx.meta.waitsAhead && !seen.has(awaited)) {
    seen.add(awaited)
    const parent = await tx.operations.get(awaited)
    if (!parent || parent.entityId === entityId) return !!parent
    const { state, turn } = await tx.lanes.get(parent.entityId)
    if (state !== 'blocked') break
    awaited = isLocalId(turn) ? (await tx.localIds.get(turn))?.creator : turn
  }
  return false
}
