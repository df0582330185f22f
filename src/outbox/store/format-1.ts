import { reopen } from '../../core/lanes.js'
import type { Attempt, Counts, DraftRecord, Lane, LocalIdRecord, Meta, Tables } from '../../core/records.js'
import type { ReviewCause, ReviewReason } from '../../core/types.js'
import { originOf } from '../../core/urls.js'
import { markersOf, putMarker } from './markers.js'
import { SCHEMA, type StoreTransaction } from './schema.js'
import { draftsIn } from './tables.js'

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
    // Format 1's receipts have no links, but none settled later than `lastNow`.
    lastReceipt: ['', old.lastNow],
  }
  await forEach(store, 'localIds', (record) => upgradeLocalId(store, record))
  await forEach(store, 'operations', async ({ url, operationId, createdAt, uses }) => {
    meta.oldest ??= { operationId, createdAt }
    if (/^https?:\/\/.+\//.test(url)) meta.origins[originOf(url)] = 0
    for (const localId of Array.isArray(uses) ? uses : [])
      upgradeLocalId(store, (await store.get('localIds', localId)) ?? { localId, entityIds: [] })
  })
  await forEach(store, 'lanes', (lane) => upgradeLane(store, lane))
  await forEach(store, 'drafts', (draft) => upgradeDraft(store, draft, meta), DRAFTS_PAGE)
  store.put('meta', meta)
}

/** Format 1 took all text of this shape for the device's own, so what it has met stays a local id. */
function upgradeLocalId(store: StoreTransaction, record: LocalIdRecord): void {
  if (!record.creator) store.put('localIds', { ...record, isIssued: true })
}

function upgradeLane(store: StoreTransaction, lane: Lane): void {
  const attempts = Object.values(lane.attempts)
  const isBlocked = lane.state === 'blocked'
  if (!attempts.length && !isBlocked) return
  attempts.forEach(upgradeAttempt)
  // The runner looks at a blocked lane again, and so sees a wait that can never end.
  if (isBlocked) {
    lane.turn = lane.last
    reopen(lane)
  }
  for (const marker of markersOf(lane)) putMarker(store, marker)
  store.put('lanes', lane)
}

/** Format 1 advanced a draft's base with each receipt, so that base is the last known state. */
async function upgradeDraft(
  store: StoreTransaction,
  { outgrown: _, ...draft }: DraftRecord & { outgrown?: unknown },
  { settles, sends }: Meta,
): Promise<void> {
  const { entityId, baseValue, baseRevision, submitted } = draft
  const known = { value: baseValue, revision: baseRevision }
  if (baseValue !== undefined) draft.known = { entities: [[entityId, known]], settles, sends, readAt: 0 }
  const save = submitted && (await store.get('operations', [entityId, submitted.operationId]))
  if (save) submitted.isInView = !!save.effect
  draft.clean ||= !!save && submitted.revision === draft.revision
  if (draft.clean) draft.shown = draft.value
  draftsIn(store).put(draft)
}

async function forEach<Name extends 'localIds' | 'operations' | 'lanes' | 'drafts'>(
  store: StoreTransaction,
  table: Name,
  visit: (record: Tables[Name]) => unknown,
  limit = PAGE,
): Promise<void> {
  const byIndex = table === 'operations'
  const key = SCHEMA[table][byIndex ? 'index' : 'key'] as keyof Tables[Name]
  for (let from = ''; ; ) {
    const page = await store.range(table, { byIndex, from, to: [], limit })
    if (!page.length) return
    from = `${page.at(-1)?.[key]}\0`
    for (const record of page) await visit(record)
  }
}

/**
 * Format 1 took a 500 or 503 for proof that nothing had happened. It kept only the last answer, so
 * any answer before that may have been one of the two.
 */
function upgradeAttempt(attempt: Attempt): void {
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
