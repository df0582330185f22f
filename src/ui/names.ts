import { localIdsIn, orderOf } from '../core/ids.js'
import { field } from '../core/json.js'
import type { Operation } from '../index.js'
import type { Context, Subject } from './context.js'
import type { Strings } from './strings/strings.js'

/** Puts a word in place of each local id, which means nothing to a person. */
export function withoutLocalIds(text: string, { newItem }: Strings): string {
  return localIdsIn(text).reduce((rest, localId) => rest.replaceAll(localId, () => newItem), text)
}

/** A subject's name for a person. `own` is the one that the app gave. A blank name is a title that nobody filled in. */
export function labelFor({ meta, entityId }: Subject, own: string | undefined, strings: Strings): string {
  const name = own ?? field(meta, 'name')
  if (typeof name !== 'string') return withoutLocalIds(entityId, strings)
  return name.trim() ? name : strings.untitled
}

/** Tells apart writes of one name. A write keeps its number when it is sent again, and in the ledger. */
export function numberOf(operationId: string): string {
  return `#${orderOf(operationId)}`
}

/** The labels of several operations, with the number of each whose label another has too. */
export function namesOf({ labelOf }: Context, operations: Operation[]): string[] {
  const counts = new Map<string, number>()
  for (const label of operations.map(labelOf)) counts.set(label, (counts.get(label) ?? 0) + 1)
  return operations.map((operation) => {
    const label = labelOf(operation)
    return counts.get(label) === 1 ? label : `${numberOf(operation.operationId)} ${label}`
  })
}
