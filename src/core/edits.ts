import { applyPatch, bodyValue, field, isMergePatch, isObject, parseJson } from './json.js'
import type { Attempt, Effect, OperationRecord, Payload, ReceiptRecord } from './records.js'

/** The optimistic changes of typed mutations, by name. */
export type Mutations = Map<string, (value: unknown, input: unknown) => unknown>

/** A queued or committed operation, as a view needs it. */
export interface Edit {
  operationId: string
  entityId: string
  method: string
  effect?: Effect
  apply(value: unknown): unknown
  sent?: Attempt['first']
  /** The precondition that it goes or went out with. */
  base?: string | null
  /** The operation that it was made on top of, where `base` is not the revision of that one's result. */
  madeOn?: string
  /** It is in review or stuck, so its receipt may be long in coming. */
  isHeldUp?: boolean
  /** As JSON, the snapshot that its view stood on when it was submitted. */
  snapshot?: string
  committed?: { position: number; endedAt: number; revision?: string }
}

type Written = Pick<OperationRecord, 'format' | 'wrapped'>

/** The entity's value, or the patch to it, that an operation carries. A draft may have wrapped it for its API. */
export function savedValue({ format, wrapped }: Written, { body, input }: Payload): unknown {
  if (wrapped === true) return parseJson(input)
  const value = bodyValue(format, body)
  return wrapped ? field(value, wrapped) : value
}

export function editOf(
  record: OperationRecord | ReceiptRecord,
  payload: Payload,
  mutations: Mutations,
): Edit {
  const { operationId, entityId, method, effect } = record
  const apply = (value: unknown): unknown => {
    if (typeof effect === 'object') {
      const change = mutations.get(effect.mutation)
      return change ? change(value, payload.typedInput ?? parseJson(payload.input)) : value
    }
    if (effect === 'delete') return undefined
    const saved = effect && savedValue(record, payload)
    if (saved === undefined || (record.format === 'form' && !record.wrapped)) return value
    if (effect !== 'patch') return saved
    const isDeep = 'outcome' in record ? record.isMergePatch : isMergePatch(record)
    return isObject(saved) && value !== undefined ? applyPatch(value, saved, isDeep) : value
  }
  return { operationId, entityId, method, effect, apply, snapshot: payload.snapshot }
}

export function committedEdits(receipts: ReceiptRecord[], mutations: Mutations): Edit[] {
  return receipts.flatMap((receipt) => {
    if (receipt.outcome !== 'committed') return []
    const { sent, sentRevision: base, position, settledAt, endedAt = settledAt } = receipt
    const committed = { position, endedAt, revision: receipt.committedRevision }
    return { ...editOf(receipt, receipt, mutations), sent, base, committed }
  })
}

/** Its result owes nothing to the value before it. */
export function replacesValue({ effect }: Edit): boolean {
  return effect === 'replace' || effect === 'create' || effect === 'delete'
}
