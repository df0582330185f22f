/** A turn's life: it is asked, leaves, ends, and is handed to its host. */
import type { UIMessage } from 'ai'
import { equal } from '../../core/json.js'
import {
  awaitsOutput,
  type Call,
  callsIn,
  ended,
  isApproved,
  isOpen,
  mapCalls,
  withoutResult,
  withResults,
} from './calls.js'
import {
  blockerOf,
  type ChatHost,
  type Conversation,
  type Entry,
  emptyAnswer,
  entryAt,
  entryOf,
  type Failure,
  isEmptyAnswer,
  isWanted,
  placeOf,
  type Turn,
  type TurnRequest,
  turnOf,
  withEntry,
  withTurns,
  writerOf,
} from './conversation.js'
import { without, withResult } from './edits.js'
import { completes } from './history.js'

export interface Asked {
  request: TurnRequest
  host: ChatHost
  /** The asking tab's messages, and the one among them that is to be answered or to go on. */
  shown: UIMessage[]
  subject: UIMessage
  /** The subject's words have just changed. */
  isEdited: boolean
}

function goesOn({ request, subject }: Asked): boolean {
  return request.trigger === 'submit-message' && subject.role === 'assistant'
}

/** Whether a request still needs a turn. It does not if another tab, or another call, has overtaken it. */
export function isDue(conversation: Conversation, asked: Asked): boolean {
  const entry = entryOf(conversation, asked.subject.id)
  if (!entry) return false
  const { key } = entry
  if (!goesOn(asked)) {
    const isUnderWay = conversation.turns.some((turn) => turn.subject === key && isWanted(turn))
    return !isUnderWay || asked.isEdited || asked.request.trigger === 'regenerate-message'
  }
  if (writerOf(conversation, key) || !equal(entry.message, asked.subject)) return false
  const isPassed = conversation.entries
    .slice(placeOf(conversation, key) + 1)
    .some(
      (later) =>
        later.message.role === 'assistant' &&
        (writerOf(conversation, later.key)?.hasLeft ?? !isEmptyAnswer(later.message)),
    )
  return !isPassed || blockerOf(conversation)?.entry.key === key
}

/** Adds the turn of a request that is due. It goes before the messages that wait further down the chat. */
export function withTurn(
  conversation: Conversation,
  asked: Asked,
  operationId: string,
  now: number,
): Conversation {
  const { request, host } = asked
  const subject = (entryOf(conversation, asked.subject.id) as Entry).key
  const answer = goesOn(asked) ? subject : `answer-${operationId}`
  let next = withEntry(conversation, subject, { knownAt: undefined, hasNewResults: undefined })
  if (answer !== subject) {
    const rewinds = request.trigger === 'regenerate-message' || request.messageId !== undefined
    if (rewinds) next = rewound(next, subject, now)
    next = asked.shown.reduce(withRequestsDenied, next)
    const entries = [...next.entries]
    entries.splice(placeOf(next, subject) + 1, 0, { key: answer, message: emptyAnswer(answer) })
    next = { ...next, entries }
  }
  const turns = [...next.turns]
  const isBehind = (turn: Turn): boolean =>
    isWanted(turn) && !turn.hasLeft && placeOf(next, turn.subject) > placeOf(next, subject)
  const at = turns.findIndex(isBehind)
  const turn = { id: operationId, operationId, subject, answer, request, host, results: [], handed: [] }
  const behind = at < 0 ? [] : turns.splice(at)
  return {
    ...next,
    turns: [...turns, ...behind.filter((other) => !isWanted(other)), turn, ...behind.filter(isWanted)],
  }
}

/** After an edit or a `regenerate`, only the messages that still wait stay behind the subject. */
function rewound(conversation: Conversation, subject: string, now: number): Conversation {
  const isOutdated = ({ key, message }: Entry): boolean => {
    const turn = writerOf(conversation, key)
    return (
      message.role === 'assistant' &&
      (!turn || turn.subject === subject || !!turn.hasLeft || turn.subject === key)
    )
  }
  const outdated = conversation.entries.slice(placeOf(conversation, subject) + 1).filter(isOutdated)
  return withEntry(
    without(
      conversation,
      outdated.map(({ key }) => key),
      now,
    ),
    subject,
    { rewinds: true },
  )
}

/** A message that is typed while a call shows as open ends that call. Calls that show later hold it instead. */
function withRequestsDenied(conversation: Conversation, shown: UIMessage): Conversation {
  const entry = callsIn(shown).length ? entryOf(conversation, shown.id) : undefined
  if (!entry) return conversation
  const { key, message, hasNewResults } = entry
  const seen = callsIn(shown).filter(isOpen)
  // While its turn lasts, a tool may be running or about to, and the message waits for that.
  if (conversation.turns.some(({ answer }) => answer === key))
    return seen
      .filter(({ state }) => state === 'approval-requested')
      .reduce(
        (next, { toolCallId, approval }) =>
          withResult(next, shown.id, {
            toolCallId,
            state: 'output-denied',
            approval: { id: approval?.id, approved: false },
          }),
        conversation,
      )
  const calls = callsIn(message)
  const isDenied = calls.some(
    (call) => isOpen(call) && seen.some(({ toolCallId }) => toolCallId === call.toolCallId),
  )
  if (isDenied) return withCallsEnded(conversation, entry)
  // Outputs can travel with the new message. An approval needs a request of its own, in which the tool runs.
  const mustGoOn = calls.some((call) => isApproved(call) || isOpen(call)) || conversation.turns.some(isWanted)
  return hasNewResults && !mustGoOn
    ? withEntry(conversation, key, { hasNewResults: undefined })
    : conversation
}

/** An approval that is not among the new results has been sent, by this device or another. */
function withCallsEnded(conversation: Conversation, { key, message, hasNewResults }: Entry): Conversation {
  return withEntry(conversation, key, {
    message: mapCalls(message, (call) => ended(call, !hasNewResults)),
    hasNewResults: undefined,
  })
}

/** Stops one turn. Without `turnId` it stops them all, and denies what is open. */
export function withStop(conversation: Conversation, turnId?: string): Conversation {
  const stopped = withTurns(conversation, ({ id }) => (turnId ?? id) === id && { isStopped: true })
  const only = turnId && turnOf(conversation, turnId)?.answer
  return stopped.entries
    .filter(
      ({ key, message }) => (!turnId || key === only) && callsIn(message).length && !writerOf(stopped, key),
    )
    .reduce(withCallsEnded, stopped)
}

/** No call before the next turn's subject stays unanswered, since a model refuses such a history. */
export function withHistoryClosed(conversation: Conversation, { subject, answer }: Turn): Conversation {
  return conversation.entries
    .slice(0, placeOf(conversation, subject) + (subject === answer ? 0 : 1))
    .filter(({ message }) => callsIn(message).length)
    .reduce(withCallsEnded, conversation)
}

/** The server's id for an answer, unless another message has it. */
export function withAnswerId(conversation: Conversation, turn: Turn, id: string | undefined): Conversation {
  const entry = entryAt(conversation, turn.answer)
  if (!id || !entry || turn.subject === turn.answer || entryOf(conversation, id)) return conversation
  return withEntry(conversation, entry.key, { message: { ...entry.message, id } })
}

export interface TurnOutcome {
  /** As much of the answer as came. */
  answer?: UIMessage
  delivery: 'committed' | 'in_doubt' | 'none'
  failure?: Failure
  isStopped?: boolean
}

/** Puts an answer into its entry. One that broke off leaves no call open. */
export function withEnd(
  conversation: Conversation,
  turn: Turn,
  outcome: TurnOutcome,
  now: number,
): Conversation {
  const { delivery } = outcome
  const entry = entryAt(conversation, turn.answer)
  const isStopped = turn.isStopped || outcome.isStopped
  const came = entry && { ...(outcome.answer ?? entry.message), id: entry.message.id }
  const mayUseSaved = !!outcome.failure && !isStopped && delivery !== 'none'
  const saved = mayUseSaved && came && turn.saved && completes(turn.saved, came) ? turn.saved : undefined
  const failure = saved ? undefined : outcome.failure
  const end = { failure, isFromHistory: !!saved }
  let next = withTurns(
    conversation,
    ({ id }) => id === turn.id && { end, isStopped, results: [], saved: undefined },
  )
  if (!entry || !came) return next

  const isBroken = !!(failure || isStopped)
  const sentApprovals = callsIn(entry.message).filter(({ state }) => state === 'approval-responded')
  const whole = saved ?? came
  const answered = withResults(whole, turn.results)
  const message = mapCalls(answered, (call) => {
    const wasSent = sentApprovals.some(({ toolCallId }) => toolCallId === call.toolCallId)
    // An approval that is left standing would run its tool again with the next request.
    const mustEnd = isBroken || (wasSent && !call.providerExecuted)
    return mustEnd ? ended(call, wasSent && (delivery !== 'none' || !isStopped)) : call
  })
  const hasNewResults =
    !isBroken && answered !== whole && turn.results.some(({ state }) => state !== 'output-denied')
  next = withEntry(next, entry.key, { message, hasNewResults })

  const isKnown = delivery === 'committed' || !!saved
  const last = placeOf(next, entry.key)
  const entries = next.entries.map((other, at) => {
    if (isKnown && at <= last && other.knownAt === undefined) return { ...other, knownAt: now }
    const isUnasked = !isKnown && other.key === turn.subject && turn.request.trigger === 'regenerate-message'
    return isUnasked ? { ...other, rewinds: undefined } : other
  })
  return { ...next, entries: entries.filter(({ key }) => key !== entry.key || !isEmptyAnswer(message)) }
}

/** The host has been given all of a turn. Until now, no history could take its messages away. */
export function withoutTurn(conversation: Conversation, turnId: string, now: number): Conversation {
  const turn = turnOf(conversation, turnId)
  const entries = conversation.entries.map((entry) =>
    entry.knownAt && (entry.key === turn?.subject || entry.key === turn?.answer)
      ? { ...entry, knownAt: now }
      : entry,
  )
  return { ...conversation, entries, turns: conversation.turns.filter((other) => other !== turn) }
}

/** Notes that a page runs a call. Gives nothing if any page has, or if the call has been ended. */
export function withCallHanded(
  conversation: Conversation,
  turnId: string,
  toolCallId: string,
  outbox: string,
): Conversation | undefined {
  const turn = turnOf(conversation, turnId)
  const entry = turn && entryAt(conversation, turn.answer)
  if (!entry || turn.isStopped || turn.shownEarlier || turn.end?.failure || turn.handed.includes(toolCallId))
    return
  const noted = withTurns(
    conversation,
    ({ id, handed }) => id === turnId && { handed: [...handed, toolCallId] },
  )
  return withEntry(noted, entry.key, { runners: [...(entry.runners ?? []), { toolCallId, outbox }] })
}

/** Forgets what has ended, frees the turns of tabs that are gone, and ends the calls that those tabs ran. */
export function tidied(conversation: Conversation, gone: ReadonlySet<string>): Conversation {
  const turns = conversation.turns
    .filter(({ end, isStopped, shownEarlier }) => !end || !(isStopped || shownEarlier === 'whole'))
    .map((turn) => (turn.host && gone.has(turn.host.outbox) ? { ...turn, host: undefined } : turn))
  const entries = conversation.entries.map((entry) => {
    // Until its answer has ended, the server may yet give a call's output.
    if (!entry.runners || writerOf(conversation, entry.key)) return entry
    const runnerOf = (id: string): string =>
      entry.runners?.findLast(({ toolCallId }) => toolCallId === id)?.outbox ?? ''
    const message = mapCalls(entry.message, (call) =>
      awaitsOutput(call) && gone.has(runnerOf(call.toolCallId)) ? withoutResult(call) : call,
    )
    const running = callsIn(message).filter(awaitsOutput)
    const runners = entry.runners.filter((runner) =>
      running.some(({ toolCallId }) => toolCallId === runner.toolCallId),
    )
    return { ...entry, message, runners: runners.length ? runners : undefined }
  })
  return withOrphansEnded({ ...conversation, turns, entries, approvals: approvalsIn(conversation) })
}

function approvalsIn({ approvals, turns, entries }: Conversation): Conversation['approvals'] {
  const answers = new Map(approvals.map(({ id, approved }) => [id, approved]))
  const calls = [
    ...turns.flatMap(({ results }) => results),
    ...entries.flatMap(({ message }) => callsIn(message)),
  ]
  for (const { approval } of calls)
    if (approval?.id && approval.approved !== undefined) answers.set(approval.id, approval.approved)
  return [...answers].map(([id, approved]) => ({ id, approved }))
}

/** A call that came with the app's history is handed to no page, so no message may wait for its output. */
function withOrphansEnded(conversation: Conversation): Conversation {
  const { turn, entry } = blockerOf(conversation) ?? {}
  if (!entry || !turn?.host?.runsTools || conversation.turns.some(({ answer }) => answer === entry.key))
    return conversation
  const isOrphan = (call: Call): boolean =>
    awaitsOutput(call) && !entry.runners?.some(({ toolCallId }) => toolCallId === call.toolCallId)
  const message = mapCalls(entry.message, (call) => (isOrphan(call) ? withoutResult(call) : call))
  return withEntry(conversation, entry.key, { message })
}
