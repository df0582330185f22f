import type { UIMessage } from 'ai'
import { type AnswerReceipt, locationOf, mediaTypeOf, type Refetch } from '../../agent/refetch.js'
import { discardInReview } from '../../agent/stop-reply.js'
import { ignore } from '../../core/errors.js'
import { field } from '../../core/json.js'
import type { Outbox } from '../../outbox/api.js'
import { extensionOf } from '../../outbox/extension.js'
import { storedName } from '../../outbox/ledger/local-ids.js'
import { endAbandonedStreams, readStream } from '../../outbox/ledger/streams.js'
import type { Captured, Frozen } from '../../outbox/queue/freeze.js'
import type { Transaction } from '../../outbox/store/transaction.js'
import { Answer, REFETCHED } from './answer.js'
import {
  type Conversation,
  EMPTY,
  emptyAnswer,
  entryAt,
  messagesOf,
  type Turn,
  turnOf,
  withTurns,
} from './conversation.js'
import { withEarlierTurns } from './earlier-format.js'
import {
  chatIdOf,
  dropStream,
  laneOf,
  needsNoCarrier,
  outcomeOf,
  progressOf,
  steerOperations,
  stopOperation,
} from './lane.js'
import { ChatRecords } from './records.js'
import { tidied, withAnswerId, withEnd } from './turns.js'

/** A change runs inside a transaction, and perhaps more than once. `frozen` is the request that came with it. */
export type Change = (
  conversation: Conversation,
  tx: Transaction,
  frozen?: Frozen,
) => Conversation | Promise<Conversation>

/** What one transaction found. */
interface Pass {
  conversation: Conversation
  isStored: boolean
  unread: { turn: Turn; bytes: ArrayBuffer; isLast: boolean }[]
  /** By turn: the receipts of answers that are cut, and may be had again. */
  cut: Map<string, AnswerReceipt>
  /** The operations whose request or stream some tab must now let go. */
  stopped: string[]
  isStreaming: boolean
}

/** One chat in the store. Each update first brings the conversation up to date with its lane. */
export class StoredChat {
  /** The chat's lane. A local id in it gives way to the server's once that is known. */
  entityId: string
  readonly records: ChatRecords
  /** The outboxes that have surely ended. */
  readonly gone = new Set<string>()
  latest: Pass = {
    conversation: EMPTY,
    isStored: false,
    unread: [],
    cut: new Map(),
    stopped: [],
    isStreaming: false,
  }
  readonly #outbox: Outbox
  readonly #chatId: string
  readonly #answers = new Map<string, Answer>()
  readonly #isShown: () => boolean

  /** While `isShown`, a failure becomes the chat's error, so no review need hold its lane. */
  constructor(outbox: Outbox, chatId: string, isShown = () => false) {
    this.#isShown = isShown
    this.#outbox = outbox
    this.#chatId = chatId
    this.entityId = laneOf(chatId)
    this.records = new ChatRecords(extensionOf(outbox).uuid)
  }

  get conversation(): Conversation {
    return this.latest.conversation
  }

  get messages(): UIMessage[] {
    return messagesOf(this.conversation, (turn) => this.answerOf(turn).message)
  }

  answerOf({ id }: Turn): Answer {
    const answer = this.#answers.get(id) ?? new Answer()
    this.#answers.set(id, answer)
    return answer
  }

  async load(tx: Transaction): ReturnType<ChatRecords['load']> {
    this.entityId = await storedName(tx, laneOf(this.#chatId))
    const chatId = chatIdOf(this.entityId)
    const loaded = await this.records.load(tx, chatId)
    if (loaded.outline) return loaded
    const [turn] = [
      ...(await tx.operations.ofLane(this.entityId, 1)),
      ...(await tx.receipts.latest(this.entityId, 1)),
    ]
    const localId = `${field(turn?.meta, 'chatId') ?? this.#chatId}`
    if (localId === chatId) return loaded
    await this.records.rename(tx, localId, chatId)
    return this.records.load(tx, chatId)
  }

  /** Stores a change. Calls must not overlap. */
  async update(change: Change = (same) => same, captured?: Captured): Promise<void> {
    const { queue } = extensionOf(this.#outbox)
    let pass = await (captured
      ? queue.inOrder(captured, (tx, frozen) =>
          this.#pass(tx, (conversation) => change(conversation, tx, frozen)),
        )
      : queue.afterEarlier((tx) => this.#pass(tx, change)))
    // A stream cannot be parsed inside a transaction, so what it says is stored by the next.
    while (await this.#read(pass)) pass = await queue.afterEarlier((tx) => this.#pass(tx, (same) => same))
    this.latest = pass
    for (const id of this.#answers.keys()) if (!turnOf(pass.conversation, id)) this.#answers.delete(id)
  }

  /** How to ask the server for a cut answer: at the reply's `Location`, or at the SDK's URL for resuming. */
  refetchOf(turn: Turn): Refetch | undefined {
    const receipt = this.latest.cut.get(turn.id)
    if (!receipt) return
    const location = locationOf(receipt)
    const resuming = new URL(turn.request.api)
    resuming.pathname = `${resuming.pathname.replace(/\/$/, '')}/${encodeURIComponent(chatIdOf(this.entityId))}/stream`
    const { size, chunks } = this.answerOf(turn)
    const restOf: Refetch['restOf'] = (body, reply, url) => {
      const mark = new TextEncoder().encode(url === location ? REFETCHED.location : REFETCHED.resumed)
      const marked = new TransformStream({ start: (controller) => controller.enqueue(mark) })
      return /json|html/.test(mediaTypeOf(reply)) ? undefined : body.pipeThrough(marked)
    }
    // A stored reply has no beginning by which to tell its answer from a later one.
    const mayResume = chunks.length || receipt.response?.stream === 'cut'
    const urls = [location ?? [], mayResume ? resuming.href : []].flat()
    return { receipt, urls, size, restOf, headers: { ...turn.request.headers, accept: 'text/event-stream' } }
  }

  /** Parses the bytes that a pass found, and tells whether they hold more to store. */
  async #read({ conversation, unread, stopped }: Pass): Promise<boolean> {
    for (const operationId of stopped) this.#outbox.cancel(operationId).catch(ignore)
    let hasNews = stopped.length > 0
    for (const { turn, bytes, isLast } of unread) {
      const answer = this.answerOf(turn)
      const { serverId } = answer
      const base =
        turn.subject === turn.answer && !turn.end ? entryAt(conversation, turn.answer)?.message : undefined
      // Of an answer that is in its entry already, only the chunks are needed.
      await answer.add(bytes, turn.end ? undefined : (base ?? emptyAnswer(turn.answer)))
      hasNews ||= !turn.end && (isLast || !!answer.failure || answer.serverId !== serverId)
    }
    return hasNews
  }

  async #pass(tx: Transaction, change: Change): Promise<Pass> {
    const pass: Pass = { ...this.latest, unread: [], cut: new Map(), stopped: [], isStreaming: false }
    await endAbandonedStreams(tx)
    const { conversation: loaded, outline } = await this.load(tx)
    const before = await this.#caughtUp(tx, loaded, pass)
    const conversation = tidied(await change(tidied(before, this.gone), tx), this.gone)

    const stopping = conversation.turns.filter(({ isStopped, end }) => isStopped && !end)
    const queued = stopping.length ? await tx.operations.ofLane(this.entityId) : []
    for (const turn of stopping) {
      const hasChanged = await stopOperation(tx, await progressOf(tx, queued, turn.operationId))
      if (hasChanged || pass.cut.has(turn.id)) pass.stopped.push(turn.operationId)
    }
    for (const { id, operationId } of before.turns)
      if (!turnOf(conversation, id)) await dropStream(tx, operationId)
    await steerOperations(tx, conversation, this.records)

    // A chat that was only looked at takes no room.
    const isStored = !!(
      outline ||
      conversation.isEdited ||
      conversation.turns.length ||
      conversation.importedUpTo
    )
    if (isStored && this.records.save(tx, conversation, outline)) tx.news.entityIds.add(this.entityId)
    return { ...pass, conversation, isStored }
  }

  /** Ends the turns whose operation and stream have ended, and notes in `pass` what else there is to do. */
  async #caughtUp(tx: Transaction, loaded: Conversation, pass: Pass): Promise<Conversation> {
    const queued = await tx.operations.ofLane(this.entityId)
    let conversation = await withEarlierTurns(tx, loaded, this.entityId, queued)
    for (const known of conversation.turns) {
      let { operation, receipt } = await progressOf(tx, queued, known.operationId)
      if (operation && this.#isShown() && (await discardInReview(tx, operation)))
        [operation, receipt] = [undefined, await tx.receipts.get(operation.operationId)]
      const { operationId } = operation ?? receipt ?? known
      const sent = operation
        ? needsNoCarrier(operation) && (await tx.lanes.get(this.entityId)).attempts[operationId]?.first
        : receipt?.sent
      const turn = { ...known, operationId, hasLeft: known.hasLeft || !!sent }
      conversation = withTurns(conversation, ({ id }) => id === turn.id && turn)
      if (operation) continue

      const answer = this.answerOf(turn)
      const { bytes, state } = await readStream(tx, operationId, answer.size)
      const isUnread = bytes.byteLength > 0 && (receipt?.outcome ?? 'committed') === 'committed'
      if (isUnread) pass.unread.push({ turn, bytes, isLast: state !== 'open' })
      pass.isStreaming ||= state === 'open'
      if (turn.end) continue
      conversation = withAnswerId(conversation, turn, answer.serverId)
      const outcome = isUnread && !answer.failure ? undefined : outcomeOf(turn, receipt, state, answer)
      if (outcome === 'refetch') pass.cut.set(turn.id, receipt as AnswerReceipt)
      else if (outcome) conversation = withEnd(conversation, turn, outcome, tx.time.wall)
      // An answer that has failed is read no further.
      if (outcome && state === 'open' && (await stopOperation(tx, { receipt })))
        pass.stopped.push(operationId)
    }
    return conversation
  }
}
