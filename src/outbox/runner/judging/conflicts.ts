import { savedValue } from '../../../core/edits.js'
import { equal, parseJson } from '../../../core/json.js'
import { mergeValues, patchStillApplies } from '../../../core/merge.js'
import { showsResult } from '../../../core/read-back.js'
import type { Review } from '../../../core/types.js'
import { wholeBaseValue } from '../../queue/chains.js'
import { refreeze } from '../../queue/refreeze.js'
import type { Stop } from '../flights.js'
import { type Sending, writeOf } from '../sending/sending.js'
import { askHook } from './hooks.js'

// Bounds a merge that keeps losing the race to another writer.
const MAX_MERGES = 5

/** Lets a conflict go again on their revision where no person is needed for that. */
export async function withoutReview(sending: Sending, conflict: Review): Promise<Stop | undefined> {
  const { operation, attempt, base } = sending.item
  const { theirs, theirsRevision } = conflict
  // If an earlier copy did land, going again would bring back what others have undone since.
  if (conflict.inDoubt || attempt.cancel || theirs == null || !theirsRevision) return
  const { settings } = sending.courier

  // A server that gives no ETag for a write leaves the next save to meet that write's own result.
  const { after } = base
  if (
    after?.outcome === 'committed' &&
    !after.committedRevision &&
    (after.method === 'PUT' || after.effect === 'create')
  ) {
    const saved = { method: 'PUT', value: savedValue(after, after), isMergePatch: false }
    if (showsResult({ ...saved, base: parseJson(sending.payload.baseValue) }, theirs, settings.serverFields))
      return { merged: undefined, conflict }
  }
  if ((operation.merges ?? 0) >= MAX_MERGES) return
  const write = writeOf(sending)
  // Where somebody else has made the same change, there is nothing to choose between.
  const isSame = base.revision !== undefined && showsResult(write, theirs, settings.serverFields)
  // Only the draft can make the body for a merged value that it wraps.
  if (!isSame && (operation.onConflict !== 'merge' || operation.wrapped)) return
  const body = isSame ? write.value : await mergedBody(sending, theirs)
  if (body === undefined) return
  // Where the merge adds nothing, the saves behind this one have seen its result, and follow it.
  const keepsBody = equal(body, write.value)
  const again = { ...operation, key: undefined, payload: {} }
  const merged = keepsBody ? { ...again, keepsBody } : await refreeze(sending.courier, again, { body })
  return { merged, conflict }
}

async function mergedBody(sending: Sending, theirs: unknown): Promise<unknown> {
  const { method, value, isMergePatch } = writeOf(sending)
  const { courier, item, payload } = sending
  const base = await courier.database.read((tx) => wholeBaseValue(tx, item.operation, payload.baseValue))
  if (base === undefined || value === undefined) return
  if (method === 'PATCH') return patchStillApplies(base, value, theirs, isMergePatch) ? value : undefined
  if (method !== 'PUT') return
  const { mergeText } = sending.courier.settings
  // The hook may be async, so a first pass finds the texts that it has to merge.
  const overlaps: [string, string, string][] = []
  const merged = mergeValues(base, value, theirs, (...texts) => void overlaps.push(texts))
  if (!mergeText || !overlaps.length) return merged
  const texts = await Promise.all(
    overlaps.map((sides) =>
      askHook(
        sending,
        'mergeText',
        () => mergeText(...sides),
        'a string',
        (text) => typeof text === 'string',
      ).catch(() => undefined),
    ),
  )
  return mergeValues(base, value, theirs, () => texts.shift())
}
