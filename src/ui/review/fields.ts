import { diffFields } from '../../index.js'
import type { Question } from './question.js'

export interface Field {
  path: string[]
  base?: unknown
  mine?: unknown
  theirs?: unknown
  changedBy?: 'mine' | 'theirs' | 'both'
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

export const hasTheirs = ({ theirs }: Question['versions']): boolean =>
  theirs !== undefined && theirs !== null

/** The fields that differ. With no other version to compare, all of mine: any of them may be at fault. */
export function fieldsOf(versions: Question['versions']): Field[] {
  if (hasTheirs(versions)) return diffFields(versions)
  const { base, mine } = versions
  if (!isRecord(mine)) return mine === undefined ? [] : [{ path: [], base, mine }]
  return Object.entries(mine).map(([key, value]) => ({
    path: [key],
    base: isRecord(base) && Object.hasOwn(base, key) ? base[key] : undefined,
    mine: value,
  }))
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value, null, 2) ?? '')
}

/** A copy of `target` with `value` at `path`. `undefined` removes the field. */
export function withField(target: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value
  // A Map, because a field may be called "__proto__".
  const fields = new Map(Object.entries(isRecord(target) ? target : {}))
  const inner = withField(fields.get(key), rest, value)
  if (inner === undefined) fields.delete(key)
  else fields.set(key, inner)
  return Object.fromEntries(fields)
}
