/** `structuredClone`, at a fraction of its cost for plain data. */
export function clone<Value>(value: Value): Value {
  if (typeof value === 'function') return structuredClone(value)
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(clone) as Value
  if (value.constructor !== Object) return structuredClone(value)
  const copy = { ...value }
  for (const name in copy) {
    const field = copy[name]
    if (typeof field === 'object' || typeof field === 'function') copy[name] = clone(field)
  }
  return copy
}
