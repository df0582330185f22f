/** `structuredClone`, at a fraction of its cost for plain data. */
export function clone<Value>(value: Value): Value {
  if (isPrimitive(value)) return value
  if (Array.isArray(value)) return value.map(clone) as Value
  if ((value as object).constructor !== Object) return structuredClone(value)
  const copy = { ...value }
  for (const name in copy) if (!isPrimitive(copy[name])) copy[name] = clone(copy[name])
  return copy
}

function isPrimitive(value: unknown): boolean {
  return value === null || (typeof value !== 'object' && typeof value !== 'function')
}
