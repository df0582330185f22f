import { reopen } from '../../core/lanes.js'
import type { Attempt, Counts, DraftRecord, Meta, Tables } from '../../core/records.js'
import type { ReviewCause, ReviewReason } from '../../core/types.js'
import { originOf } from '../../core/urls.js'
import { markersOf, putMarker } from './markers.js'
import type { StoreTransaction } from './schema.js'
import { DraftTable } from './tables.js'

interface Format1Meta extends Omit<Meta, 'counts' | 'held' | 'pausedBy'> {
  counts: Omit<Counts, 'stuck'> & { uploadLanes: number }
}

// A long queue is never in memory at once.
const PAGE = 200
const DRAFTS_PAGE = 20

const CAUSES: Record<ReviewReason, ReviewCause> = {
  conflict: 'changed',
  rejected: 'refused',
  outcome_unknown: 'no_reply',
  unreadable: 'damaged',
}

/** Brings what format 1 stored up to format 2. */
export async function takeInFormat1(store: StoreTransaction): Promise<void> {
  const old = (await store.get('meta', 'meta')) as Format1Meta | undefined
  if (!old) return
  const { uploadLanes, ...counts } = old.counts
  const meta: Meta = {
    ...old,
    counts: { ...counts, stuck: 0, blockedLanes: 0 },
    held: uploadLanes ? { upload: uploadLanes } : {},
    // The tab that paused can no longer open the database to end its pause.
    pausedBy: [],
    paces: {},
    origins: {},
    // Its receipts have no links, but none is later than this.
    lastReceipt: ['', old.lastNow],
  }
  await takeInLocalIds(store)
  await takeInOperations(store, meta)
  await takeInLanes(store)
  await takeInDrafts(store, meta)
  store.put('meta', meta)
}

/** Format 1 took all text of this shape for the device's own, so what it has met stays a local id. */
async function takeInLocalIds(store: StoreTransaction): Promise<void> {
  for await (const record of pages(store, 'localIds', 'localId')) {
    if (!record.creator) store.put('localIds', { ...record, isIssued: true })
  }
}

async function takeInOperations(store: StoreTransaction, meta: Meta): Promise<void> {
  for await (const { url, operationId, createdAt, uses } of pages(store, 'operations', 'operationId')) {
    meta.oldest ??= { operationId, createdAt }
    if (/^https?:\/\/.+\//.test(url)) meta.origins[originOf(url)] = 0
    for (const localId of Array.isArray(uses) ? uses : []) {
      if (!(await store.get('localIds', localId)))
        store.put('localIds', { localId, isIssued: true, entityIds: [] })
    }
  }
}

async function takeInLanes(store: StoreTransaction): Promise<void> {
  for await (const lane of pages(store, 'lanes', 'entityId')) {
    const attempts = Object.values(lane.attempts)
    attempts.forEach(takeInAttempt)
    const isBlocked = lane.state === 'blocked'
    // The runner looks at it again, and so sees a wait that can never end.
    if (isBlocked) {
      lane.turn = lane.last
      reopen(lane)
    }
    for (const marker of markersOf(lane)) putMarker(store, marker)
    if (attempts.length || isBlocked) store.put('lanes', lane)
  }
}

/** Format 1 advanced a draft's base with each receipt, so that base is the last known state. */
async function takeInDrafts(store: StoreTransaction, { settles, sends }: Meta): Promise<void> {
  for await (const stored of pages(store, 'drafts', 'entityId', DRAFTS_PAGE)) {
    const { outgrown: _, ...draft } = stored as DraftRecord & { outgrown?: unknown }
    const { entityId, baseValue, baseRevision, submitted } = draft
    const known = { value: baseValue, revision: baseRevision }
    if (baseValue !== undefined) draft.known = { entities: [[entityId, known]], settles, sends, readAt: 0 }
    const save = submitted && (await store.get('operations', [entityId, submitted.operationId]))
    if (save) submitted.isInView = !!save.effect
    draft.clean ||= !!save && submitted.revision === draft.revision
    if (draft.clean) draft.shown = draft.value
    new DraftTable(store).put(draft)
  }
}

async function* pages<Name extends 'localIds' | 'operations' | 'lanes' | 'drafts'>(
  store: StoreTransaction,
  table: Name,
  key: keyof Tables[Name],
  limit = PAGE,
): AsyncIterable<Tables[Name]> {
  const read = (from: string): Promise<Tables[Name][]> =>
    store.range(table, { byIndex: table === 'operations', from, to: [], limit })
  for (let page = await read(''); page.length; page = await read(`${page.at(-1)?.[key]}\0`)) yield* page
}

/**
 * Format 1 took a 500 or 503 for proof that nothing had happened. It kept only the last answer, so
 * any answer before that may have been one of the two.
 */
function takeInAttempt(attempt: Attempt): void {
  const { review, retryCount, lastError = '' } = attempt
  if (review) {
    const isParents = review.reason === 'rejected' && !review.response
    const mayHaveLanded = (!!attempt.inDoubt || retryCount > 0) && attempt.guarantee !== 'holdpost'
    review.cause = isParents ? 'parent_failed' : CAUSES[review.reason]
    review.inDoubt = review.reason === 'outcome_unknown' || (review.reason !== 'unreadable' && mayHaveLanded)
  } else if (attempt.first && (retryCount > 1 || /\b50[03]\b/.test(lastError))) {
    Object.assign(attempt, { inDoubt: true, doubt: 'server_error' })
  }
}
