/** The app owns a chat's history. The outbox lays on top only what that cannot know. */
import type { UIMessage } from 'ai'
import { equal } from '../../core/json.js'
import { type Call, callsIn, ended, isAhead, mapCalls } from './calls.js'
import {
  type Conversation,
  type Entry,
  isEmptyAnswer,
  isInMidPart,
  isWanted,
  type Turn,
} from './conversation.js'

function entryFrom(message: UIMessage): Entry {
  return { key: message.id, message, knownAt: 0 }
}

/** Messages with no person's among them, such as a greeting, only begin a chat that is empty. */
export function withGreeting(conversation: Conversation, messages: UIMessage[]): Conversation {
  if (conversation.entries.length) return conversation
  const kept = messages.filter(({ id }) => !conversation.removed.some((removed) => removed.id === id))
  return { ...conversation, entries: kept.map(entryFrom) }
}

/** A request that the person has answered is not asked again. */
function withApprovals(message: UIMessage, { approvals }: Conversation): UIMessage {
  return mapCalls(message, (call) => {
    const given = call.state === 'approval-requested' && approvals.find(({ id }) => id === call.approval.id)
    return given
      ? ended(
          { ...call, state: 'approval-responded', approval: { ...call.approval, ...given } } as Call,
          true,
        )
      : call
  })
}

function textOf({ parts }: UIMessage): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('')
}

/** Whether the app's copy of an answer is the whole of what broke off here. */
export function completes(saved: UIMessage, broken: UIMessage): boolean {
  const isWhole = !isInMidPart(saved) && !callsIn(saved).some(({ state }) => state === 'approval-responded')
  const holdsIt = textOf(saved).startsWith(textOf(broken)) && !isAhead(broken, saved)
  return isWhole && holdsIt && !isEmptyAnswer(saved) && !equal(saved.parts, broken.parts)
}

/** Takes in a history that was read at `fetchedAt`. */
export function withHistory(
  conversation: Conversation,
  history: UIMessage[],
  fetchedAt: number,
  now: number,
): Conversation {
  // Another tab has brought a newer one, unless the clock has been set back since.
  if (fetchedAt < conversation.fetchedAt && conversation.fetchedAt <= now) return conversation
  const own = conversation.entries
  const turns = conversation.turns
    .filter(({ shownEarlier }) => shownEarlier !== 'whole')
    .map((turn) => ({ ...turn }))
  const removed = conversation.removed.filter(({ at }) => at > fetchedAt)
  const isOnTop = ({ key, knownAt = Infinity }: Entry): boolean =>
    knownAt > fetchedAt || turns.some(({ subject, answer }) => key === subject || key === answer)

  const kept = history.filter(({ id }) => !removed.some((message) => message.id === id))
  const rewound = kept.findIndex(({ id }) =>
    own.some((entry) => entry.message.id === id && entry.rewinds && isOnTop(entry)),
  )
  const ownById = new Map(own.map((entry) => [entry.message.id, entry]))
  const rewinding = ownById.get(kept[rewound]?.id ?? '')
  const isUnsent = turns.some((turn) => turn.subject === rewinding?.key && isWanted(turn) && !turn.hasLeft)
  const isUnseen = ({ id, role }: UIMessage): boolean =>
    role === 'user' && !ownById.has(id) && !conversation.removed.some((message) => message.id === id)
  // What the person has said elsewhere may have come after the request, which then did not replace it.
  const isCut = rewinding && (isUnsent || !kept.slice(rewound).some(isUnseen))
  const theirs = isCut ? kept.slice(0, rewound + 1) : kept

  const theirIds = new Set(theirs.map(({ id }) => id))
  /** A server that does not name its answers saves them under ids of its own, so these go by their question. */
  const twinOf = (message: UIMessage, at: number): Entry | undefined => {
    const question = ownById.get(theirs[at - 1]?.id ?? '')
    const next = question?.message.role === 'user' ? own[own.indexOf(question) + 1] : undefined
    const isTwin =
      message.role === 'assistant' && next?.message.role === 'assistant' && !theirIds.has(next.message.id)
    return ownById.get(message.id) ?? (isTwin ? next : undefined)
  }
  const entries = theirs.map((message, at) => {
    const twin = twinOf(message, at)
    return twin
      ? newerOf(twin, message, isOnTop(twin), turns)
      : entryFrom(withApprovals(message, conversation))
  })

  const placeOf = (entry: Entry | undefined): number => entries.findIndex(({ key }) => key === entry?.key)
  for (const [at, entry] of own.entries()) {
    if (!isOnTop(entry) || placeOf(entry) >= 0) continue
    const question = entry.message.role === 'assistant' ? placeOf(own[at - 1]) : -1
    const follower = placeOf(own.slice(at + 1).find((later) => isOnTop(later) && placeOf(later) >= 0))
    entries.splice(question >= 0 ? question + 1 : follower >= 0 ? follower : entries.length, 0, entry)
  }
  return { ...conversation, entries, turns, removed: isCut ? conversation.removed : removed, fetchedAt }
}

/** Chooses between two copies of one message, and notes in `turns` what the history says of its answer. */
function newerOf(own: Entry, theirs: UIMessage, isOnTop: boolean, turns: Turn[]): Entry {
  const message = own.message.id === theirs.id ? own.message : { ...own.message, id: theirs.id }
  const taken: Entry = {
    ...{ key: own.key, knownAt: 0, runners: own.runners },
    message: equal(message, theirs) ? message : theirs,
  }
  const turn = turns.findLast(({ answer }) => answer === own.key)
  if (turn && !turn.end) {
    // Another device has answered the same call, so this answer must not run the tool again.
    if (!turn.hasLeft && isAhead(theirs, message)) {
      turn.isStopped = true
      return taken
    }
    turn.saved = theirs
    return { ...own, message }
  }
  if (turn?.end?.failure && completes(theirs, message)) {
    turn.end = { isFromHistory: true }
    return taken
  }
  // However new the history is, a call is never asked or run twice.
  if (isAhead(message, theirs)) return { ...own, message }
  const isKnown = equal(message, theirs) && !own.rewinds && !own.hasNewResults && own.knownAt === undefined
  return !isOnTop || isKnown || isAhead(theirs, message) ? taken : { ...own, message }
}
