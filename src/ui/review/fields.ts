import { equal, field as fieldIn, isObject, keysOf } from '../../core/json.js'
import { diffFields } from '../../index.js'
import type { Choice, Context } from '../context.js'
import type { Question } from './question.js'

export interface Field {
  path: string[]
  base?: unknown
  mine?: unknown
  theirs?: unknown
  changedBy?: 'mine' | 'theirs' | 'both'
}

/** A field with the app's words for it. */
export interface LabelledField extends Field {
  name: string
  choices?: readonly Choice[]
  labelOf(value: unknown): string | undefined
}

export const hasTheirs = ({ theirs }: Question['versions']): boolean =>
  theirs !== undefined && theirs !== null

/** The fields that differ. With no other version to compare, all of mine, changed ones first: any may be at fault. */
export function fieldsOf({ versions, deletes, isProposal }: Question): Field[] {
  const { base, mine, serverFields } = versions
  if (hasTheirs(versions) && deletes) {
    // The person needs to see what has changed since they saw it; where nothing shows, all that would be lost.
    const changed = diffFields({ ...versions, mine: base ?? {} })
    return changed.length ? changed : diffFields({ ...versions, mine: {} })
  }
  if (hasTheirs(versions)) return diffFields(versions)
  if (isProposal && base !== undefined && (deletes || mine !== undefined))
    return diffFields({ base, mine: deletes ? {} : mine })
  if (!isObject(mine)) return mine === undefined ? [] : [{ path: [], base, mine }]
  return Object.entries(mine)
    .filter(([key]) => !serverFields?.includes(key))
    .map(([key, value]) => ({
      path: [key],
      base: fieldIn(base, key),
      mine: value,
    }))
    .sort((a, b) => Number(equal(a.base, a.mine)) - Number(equal(b.base, b.mine)))
}

export function labelled(context: Context, field: Field, entityId: string): LabelledField {
  const { path } = field
  const choices = context.choicesOf(path, entityId)
  return {
    ...field,
    name: context.fieldLabelOf(path, entityId) ?? (path.join(' › ') || context.strings.content),
    choices,
    labelOf: (value) =>
      value === undefined
        ? undefined
        : (choices?.find((choice) => equal(choice.value, value))?.label ??
          context.valueLabelOf(value, path, entityId)),
  }
}

/** What an edit starts from. The server's own fields are not shown, and take its latest values. */
export function withServerFields({ mine, theirs, serverFields = [] }: Question['versions']): unknown {
  if (!isObject(mine) || !isObject(theirs)) return mine
  const shared = serverFields.filter((key) => Object.hasOwn(mine, key) && Object.hasOwn(theirs, key))
  return { ...mine, ...Object.fromEntries(shared.map((key) => [key, theirs[key]])) }
}

/** The value with both sides' changes, if each side has some and they are in different fields. */
export function bothChanges({ versions, canEdit }: Question): unknown {
  const { base, mine } = versions
  // A body that shares no field with its base is a wrapping of the app's own.
  if (!canEdit || !hasTheirs(versions) || !keysOf(base).some((key) => fieldIn(mine, key) !== undefined))
    return undefined
  const fields = diffFields(versions)
  const sides = new Set(fields.map(({ changedBy }) => changedBy))
  if (sides.has('both') || sides.size < 2) return undefined
  return fields
    .filter(({ changedBy }) => changedBy === 'theirs')
    .reduce((body, { path, theirs }) => withField(body, path, theirs), withServerFields(versions))
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : (JSON.stringify(value, null, 2) ?? '')
}

/** A copy of `target` with `value` at `path`. `undefined` removes the field. */
export function withField(target: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value
  // The fields go through a Map, because one may be called "__proto__".
  const fields = new Map(Object.entries(isObject(target) ? target : {}))
  const inner = withField(fields.get(key), rest, value)
  if (inner === undefined) fields.delete(key)
  else fields.set(key, inner)
  return Object.fromEntries(fields)
}
