/** What the app does to a connected chat's messages. */
import type { UIMessage } from 'ai'
import { equal } from '../../core/json.js'
import {
  callsIn,
  isAboutApproval,
  isOpen,
  mapCalls,
  type Result,
  resultsBetween,
  withResults,
} from './calls.js'
import { type Conversation, type Entry, entryOf, withEntry, withTurns, writerOf } from './conversation.js'

function freeId(wanted: string, isTaken: (id: string) => boolean): string {
  let id = wanted
  for (let count = 2; isTaken(id); count++) id = `${wanted}-${count}`
  return id
}

/** Drops a repeated message, and gives another id to a different one that repeats an id. */
export function withUniqueIds(messages: UIMessage[]): { messages: UIMessage[]; repeated?: string } {
  const byId = new Map<string, UIMessage>()
  let repeated: string | undefined
  for (const message of messages) {
    const first = byId.get(message.id)
    if (first) repeated = `${message.id}`
    if (first && equal(first, message)) continue
    const id = freeId(message.id, (id) => byId.has(id))
    byId.set(id, first ? { ...message, id } : message)
  }
  return { messages: [...byId.values()], repeated }
}

/** Stores a tool's output or a person's answer, unless the call has one. */
export function withResult(conversation: Conversation, messageId: string, result: Result): Conversation {
  const entry = entryOf(conversation, messageId)
  if (!entry) return conversation
  const { key } = entry
  const { toolCallId, state, approval } = result
  const message = withResults(entry.message, [result])
  const isTaken = message !== entry.message
  const isRival = (other: Result): boolean =>
    other.toolCallId === toolCallId && isAboutApproval(other) === isAboutApproval(result)
  const noted = withTurns(conversation, (turn) => {
    if (turn.answer !== key) return false
    const isForAnswer = !isTaken && !turn.end && !turn.results.some(isRival)
    return {
      results: isForAnswer ? [...turn.results, result] : turn.results,
      handed: approval?.approved || !(isTaken || isForAnswer) ? turn.handed : [...turn.handed, toolCallId],
    }
  })
  if (!isTaken) return noted
  const wasOpen = callsIn(entry.message).some((call) => call.toolCallId === toolCallId && isOpen(call))
  const isNew = wasOpen && state !== 'output-denied'
  return withEntry(noted, key, isNew ? { message, hasNewResults: true, knownAt: undefined } : { message })
}

/** Removes messages for good, with the answers that they wait for, and stops their turns. */
export function without(conversation: Conversation, keys: string[], now: number): Conversation {
  const isGone = (key: string): boolean => keys.includes(key)
  const stopped = withTurns(
    conversation,
    ({ subject, answer }) => (isGone(subject) || isGone(answer)) && { isStopped: true },
  )
  const unanswered = conversation.turns
    .filter(({ subject, end }) => isGone(subject) && !end)
    .map(({ answer }) => answer)
  const gone = conversation.entries.filter(({ key }) => isGone(key) || unanswered.includes(key))
  return {
    ...stopped,
    entries: conversation.entries.filter((entry) => !gone.includes(entry)),
    removed: [...conversation.removed, ...gone.map(({ message }) => ({ id: message.id, at: now }))],
  }
}

/** Does to the conversation what turned one tab's `before` into `after`. Other tabs may have changed it since. */
export function withEdits(
  conversation: Conversation,
  before: UIMessage[],
  after: UIMessage[],
  now: number,
): Conversation {
  const earlier = new Map(before.map((message) => [message.id, message]))
  // A person's words are not removed by a tab that has yet to see them.
  const keyOf = (message: UIMessage): string[] => {
    const entry = entryOf(conversation, message.id)
    return entry && (message.role !== 'user' || equal(entry.message, message)) ? [entry.key] : []
  }
  const afterIds = new Set(after.map(({ id }) => id))
  // Words that have moved to another id still go when a tab that showed them takes them away.
  const moved = conversation.entries.filter(({ formerId, message }) => {
    const isIt = ({ id, parts }: UIMessage): boolean => id === formerId && equal(parts, message.parts)
    return formerId !== undefined && !earlier.has(message.id) && before.some(isIt) && !after.some(isIt)
  })
  const gone = [
    ...before.filter(({ id }) => !afterIds.has(id)).flatMap(keyOf),
    ...moved.map(({ key }) => key),
  ]
  let next = without(conversation, gone, now)
  for (const [at, message] of after.entries()) {
    const was = earlier.get(message.id)
    const entry = was !== message && entryOf(next, message.id)
    if (entry) next = withChange(next, entry, was ?? entry.message, message, now)
    // A person's words are kept, even in a message that another tab has removed.
    else if (!was || (was !== message && message.role === 'user'))
      next = withAdded(next, message, after.slice(at + 1), now)
  }
  const keptIds = before.map(({ id }) => id).filter((id) => afterIds.has(id))
  const kept = after.filter(({ id }) => earlier.has(id))
  return kept.every(({ id }, at) => id === keptIds[at]) ? next : inOrder(next, after)
}

function withChange(
  conversation: Conversation,
  entry: Entry,
  was: UIMessage,
  message: UIMessage,
  now: number,
): Conversation {
  const { key, knownAt } = entry
  if (message.role === 'user') return withWords(conversation, entry, was, message, now)
  const isCurrent = equal(entry.message, was) && !writerOf(conversation, key)
  // A call changes only by a result, so that the first one wins.
  const stored = callsIn(entry.message)
  const content = mapCalls(message, (call) => {
    const same = stored.filter(({ toolCallId }) => toolCallId === call.toolCallId)
    return same.find((other) => equal(other, call)) ?? same.at(-1) ?? call
  })
  const edited =
    isCurrent && !equal(content, entry.message)
      ? withEntry(conversation, key, { message: content, knownAt: knownAt === undefined ? undefined : now })
      : conversation
  return resultsBetween(was, message).reduce((next, result) => withResult(next, message.id, result), edited)
}

/** A person's words are not replaced by a tab that has yet to see them. They stay, before the new ones. */
function withWords(
  conversation: Conversation,
  { key, knownAt, message: stored }: Entry,
  was: UIMessage,
  given: UIMessage,
  now: number,
): Conversation {
  const message = equal(given.parts, was.parts) ? { ...given, parts: stored.parts } : given
  if (equal(message, stored)) return conversation
  const next = withEntry(conversation, key, { message, knownAt: knownAt === undefined ? undefined : now })
  if (equal(stored.parts, was.parts) || equal(stored.parts, message.parts)) return next
  const id = freeId(stored.id, (id) => !!entryOf(next, id))
  return withEntry(withAdded(next, { ...stored, id }, [message], now), id, {
    knownAt: undefined,
    formerId: stored.id,
  })
}

function withAdded(
  conversation: Conversation,
  message: UIMessage,
  followers: UIMessage[],
  now: number,
): Conversation {
  const entries = [...conversation.entries]
  const at = entries.findIndex((entry) => followers.some(({ id }) => id === entry.message.id))
  entries.splice(at < 0 ? entries.length : at, 0, { key: message.id, message, knownAt: now })
  return { ...conversation, entries, removed: conversation.removed.filter(({ id }) => id !== message.id) }
}

/** Sorts the entries that `messages` has among themselves, and leaves the others in their places. */
function inOrder(conversation: Conversation, messages: UIMessage[]): Conversation {
  const sorted = messages.flatMap(({ id }) => entryOf(conversation, id) ?? [])
  const moved = new Set(sorted)
  const entries = conversation.entries.map((entry) => (moved.has(entry) ? (sorted.shift() as Entry) : entry))
  return { ...conversation, entries }
}
