import type { Operation } from '../index.js'

function descendantsOf(
  { operationId }: Operation,
  queue: Operation[],
  parentsOf: (operation: Operation) => string[],
): Operation[] {
  const children = new Map<string, Operation[]>()
  for (const operation of queue) {
    for (const parent of parentsOf(operation)) {
      if (!children.has(parent)) children.set(parent, [])
      children.get(parent)?.push(operation)
    }
  }
  const found = new Set(children.get(operationId))
  for (const parent of found) for (const child of children.get(parent.operationId) ?? []) found.add(child)
  return [...found].filter((other) => other.operationId !== operationId)
}

/** The operations that depend on this one, directly or through others. */
export function dependantsOf(operation: Operation, queue: Operation[]): Operation[] {
  return descendantsOf(operation, queue, ({ dependsOn = [] }) => dependsOn)
}

/** All that cannot go before this one ends: its dependants, and what is behind any of them in a lane. */
export function waitingBehind(operation: Operation, queue: Operation[]): Operation[] {
  const lastInLane = new Map<string, string>()
  return descendantsOf(operation, queue, ({ operationId, entityId, dependsOn = [] }) => {
    const before = lastInLane.get(entityId)
    lastInLane.set(entityId, operationId)
    return before ? [before, ...dependsOn] : dependsOn
  })
}
