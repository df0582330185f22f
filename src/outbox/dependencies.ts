import type { ServerId } from '../core/ids.js'
import type { OperationRecord } from '../core/records.js'
import type { WaitingFor } from '../core/types.js'
import type { Transaction } from './transaction.js'

export interface Needs {
  /** The server's ids for the local ones that it uses, as far as they are known. */
  ids: Record<string, ServerId>
  /** The operation or local id that it waits for. */
  awaits?: { key: string; operationId?: string }
  /** Why it can never go. */
  failure?: string
}

export async function needsOf(tx: Transaction, { uses, dependsOn }: OperationRecord): Promise<Needs> {
  const needs: Needs = { ids: {} }
  for (const localId of uses ?? []) {
    const record = await tx.store.get('localIds', localId)
    if (record?.serverId !== undefined) needs.ids[localId] = record.serverId
    else if (record?.failure) needs.failure ??= record.failure
    else needs.awaits ??= { key: localId, operationId: record?.creator }
  }
  for (let operationId of dependsOn ?? []) {
    let receipt = await tx.store.get('receipts', operationId)
    while (receipt?.replacedBy) {
      operationId = receipt.replacedBy
      receipt = await tx.store.get('receipts', operationId)
    }
    // Neither queued nor in the ledger means committed: no other receipt is pruned under a dependant.
    if (receipt && receipt.outcome !== 'committed') needs.failure ??= parentFailure(receipt.outcome)
    else if (!receipt && (await tx.operation(operationId))) needs.awaits ??= { key: operationId, operationId }
  }
  return needs
}

export function parentFailure(outcome: string): string {
  return `It depends on a change that was ${outcome}.`
}

export async function waitingFor(
  tx: Transaction,
  { key, operationId }: NonNullable<Needs['awaits']>,
): Promise<WaitingFor> {
  const parent = operationId && (await tx.operation(operationId))
  if (!parent) return { explanation: `Waits for a change that creates ${key}.` }
  const review = (await tx.lane(parent.entityId)).attempts[operationId]?.review
  const state = review ? `, which needs review: ${review.explanation}` : '.'
  return { operationId, explanation: `Waits for ${parent.entityId}${state}` }
}

export async function wakeDependants(tx: Transaction, key: string): Promise<void> {
  if (!tx.meta.counts.blockedLanes) return
  for (const lane of await tx.lanesIn('blocked', undefined, key)) {
    lane.turn = lane.last
    tx.reopen(lane)
  }
}
