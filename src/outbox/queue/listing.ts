import { DIALECTS } from '../../core/dialects.js'
import { demandKnown } from '../../core/errors.js'
import { headingOf } from '../../core/heading.js'
import { mapUrl } from '../../core/ids.js'
import { bodyValue } from '../../core/json.js'
import { isStuck } from '../../core/lanes.js'
import { paceHolding } from '../../core/pace.js'
import { missingCapability, type Needs } from '../../core/readiness.js'
import type { Lane, OperationRecord } from '../../core/records.js'
import type { Operation, Status, WaitingFor } from '../../core/types.js'
import type { ListOptions } from '../api.js'
import { needsOf } from '../ledger/dependencies.js'
import { storedName } from '../ledger/local-ids.js'
import { streamHolding } from '../ledger/streams.js'
import type { Settings } from '../settings.js'
import type { Database } from '../store/database.js'
import { UNPLACED } from '../store/markers.js'
import type { Transaction } from '../store/transaction.js'
import { FETCH_LANE } from './chains.js'
import { reviewsShownIn, type ShownReview, withValues } from './shown-reviews.js'

// A long queue is read in pages, so that submits get their turn and few bodies are in memory.
const PAGE = 500

type Surroundings = Pick<Settings, 'serverFields' | 'capabilities'> & { status: Status }

/** What a page reads once for each of its lanes. */
interface ListedLane {
  lane: Lane
  reviews: Map<string, ShownReview>
  /** The lane's first operation, if it has several. */
  firstId?: string
}

async function listedLane(tx: Transaction, entityId: string): Promise<[string, ListedLane]> {
  const lane = await tx.lanes.get(entityId)
  const [first] = lane.size > 1 ? await tx.operations.ofLane(entityId, 1) : []
  return [entityId, { lane, reviews: await reviewsShownIn(tx, lane), firstId: first?.operationId }]
}

export async function listOperations(
  database: Database,
  settings: Surroundings,
  options: ListOptions = {},
): Promise<Operation[]> {
  demandKnown(
    options,
    ['entityId', 'operationId', 'needsReview', 'stuck', 'after', 'limit', 'withBodies'],
    'list',
  )
  const { limit = Infinity } = options
  const found: Operation[] = []
  let after = options.after ?? ''
  while (found.length < limit) {
    const size = Math.min(PAGE, limit - found.length)
    const page = await database.read(async (tx) => {
      const records = await readPage(tx, options, `${after} `, size)
      const entityIds = [...new Set(records.map(({ entityId }) => entityId))]
      const lanes = new Map(await Promise.all(entityIds.map((entityId) => listedLane(tx, entityId))))
      return Promise.all(
        records.map(async (record) => {
          const operation = await describe(tx, record, lanes.get(record.entityId) as ListedLane, settings)
          if (!options.withBodies) return operation
          const body = (await tx.operations.payloadOf(record))?.body
          return { ...operation, headers: record.headers, body, value: bodyValue(record.format, body) }
        }),
      )
    })
    found.push(...page)
    if (page.length < size || options.operationId) break
    after = page.at(-1)?.operationId as string
  }
  return found
}

async function readPage(
  tx: Transaction,
  options: ListOptions,
  from: string,
  limit: number,
): Promise<OperationRecord[]> {
  if (options.operationId) return [(await tx.operations.get(options.operationId)) ?? []].flat()
  const entityId = options.entityId && (await storedName(tx, options.entityId))
  const kind = options.needsReview ? 'review' : options.stuck && 'stuck'
  if (!kind) {
    if (entityId) return tx.operations.ofLane(entityId, limit, from)
    return tx.operations.ofAllLanes(limit, from)
  }
  const marked = entityId
    ? [entityId]
    : await Promise.all([
        tx.extras.under<string>([kind, UNPLACED]),
        tx.extras.under<string>([kind], from, limit),
      ])
  const idsIn = async (name: string): Promise<string[]> => {
    const lane = await tx.lanes.get(name)
    if (kind === 'review') return [...(await reviewsShownIn(tx, lane)).keys()]
    return Object.keys(lane.attempts).filter((id) => isStuck(lane.attempts[id]))
  }
  const page = (await Promise.all([...new Set(marked.flat())].map(idsIn)))
    .flat()
    .filter((id) => id > from)
    .sort()
  return Promise.all(page.slice(0, limit).map((id) => tx.operations.get(id) as Promise<OperationRecord>))
}

async function describe(
  tx: Transaction,
  record: OperationRecord,
  listed: ListedLane,
  settings: Surroundings,
): Promise<Operation> {
  const { lane, reviews } = listed
  const { operationId, url, file, createdAt } = record
  const attempt = lane.attempts[operationId]
  const shown = reviews.get(operationId)
  const review = shown?.review
  const hasNeeds =
    review?.reason !== 'unreadable' && (Array.isArray(record.uses) || Array.isArray(record.dependsOn))
  const needs = hasNeeds ? await needsOf(tx, record) : undefined
  const dueAt = lane.state === 'sign-in' ? 0 : (paceEnd(tx, lane) ?? lane.dueAt)
  return {
    ...headingOf(record),
    url: needs ? mapUrl(url, (localId) => needs.ids[localId]) : url,
    baseRevision: record.baseRevision,
    payloadHash: record.payloadHash,
    size: (file ?? record).size,
    progress: file && { sentBytes: attempt?.progress?.sentBytes ?? 0, totalBytes: file.size },
    createdAt,

    proposal: record.proposal,
    expiresAt: record.expiresAt,
    creates: record.creates,
    dependsOn: needs?.parents,
    lacksId: needs?.lacksId,
    retryCount: attempt?.retryCount ?? 0,
    nextAttemptAt: dueAt ? dueAt - tx.meta.clockShift : createdAt,
    lastError: attempt?.lastError,
    lastFailure: attempt?.failure,
    status: review ? 'needs_review' : attempt?.inFlight ? 'sending' : 'pending',
    stuck: isStuck(attempt),
    mayHaveBeenSent: !!attempt?.first,
    cancelling: !!attempt?.cancel && !review,
    waitingFor: review ? undefined : await reasonToWait(tx, listed, record, settings, needs),
    review: shown && (await withValues(tx, record, shown, settings.serverFields)),
  }
}

/** An operation's own needs come first, then what holds its whole lane, then its place in the lane. */
async function reasonToWait(
  tx: Transaction,
  { lane, reviews, firstId }: ListedLane,
  record: OperationRecord,
  { capabilities, status }: Surroundings,
  needs?: Needs,
): Promise<WaitingFor | undefined> {
  const waits = (cause: WaitingFor['cause'], what: string, operationId?: string): WaitingFor => ({
    cause,
    operationId,
    explanation: `Waits for ${what}`,
  })
  const attempt = lane.attempts[record.operationId]
  const missing = missingCapability(record, capabilities)
  if (missing === 'tool-result') return waits('tool', 'the result of a tool call, or an approval.')
  if (missing) {
    const what = DIALECTS.includes(missing)
      ? `its adapter. Import it from holdpost/${missing}, and give it this outbox.`
      : `a version of the app that can do '${missing}'.`
    return waits('newer_version', what)
  }
  if (needs?.awaits) {
    const { key, operationId } = needs.awaits
    const parent = operationId && (await tx.operations.get(operationId))
    if (!parent) return waits('no_creator', `a change that creates ${key}.`)
    const review = (await tx.lanes.get(parent.entityId)).attempts[operationId]?.review
    const state = review ? `, which needs review: ${review.explanation}` : '.'
    return waits('parent', parent.entityId + state, operationId)
  }
  if (attempt?.task && lane.state !== 'sign-in') return waits('task', 'the server to end its work.')
  if (attempt?.inFlight) return
  // A cancel passes a review.
  for (const [shownOn, { review, first }] of attempt?.cancel ? [] : reviews)
    if (first.operationId <= record.operationId)
      return waits('review', `a review: ${review.explanation}`, shownOn)
  if (lane.state === 'sign-in' || status.needsSignIn) return waits('sign_in', 'a sign-in.')
  if (record.entityId !== FETCH_LANE && streamHolding(tx, record.entityId))
    return waits('stream', 'the end of the answer before it.')
  if (paceEnd(tx, lane))
    return waits('pace', 'its turn, since the server is failing or has asked for a pause.')
  if (firstId && firstId < record.operationId && !attempt?.cancel)
    return waits('earlier', 'an earlier change.', firstId)
  if (tx.meta.pausedBy.length) return waits('paused', 'resume().')
  if (lane.state === 'probe' || status.link === 'offline') return waits('link', 'a connection.')
  return attempt?.lastError ? waits('retry', `another try: ${attempt.lastError}`) : waits('turn', 'its turn.')
}

/** The store time of the next turn of the pace that holds this lane, if one does. */
function paceEnd({ meta, time }: Transaction, { state }: Lane): number | undefined {
  const [kind, scope = ''] = state.split(' ')
  if (kind === 'paced' || kind === 'unsafe')
    return paceHolding(meta.paces, scope, kind === 'unsafe', time.now, new Set())?.until ?? time.now
}
