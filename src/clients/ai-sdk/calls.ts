/** The tool calls in an assistant's message, and how each may end. */
import { type DynamicToolUIPart, isToolUIPart, type UIMessage } from 'ai'

export type Call = DynamicToolUIPart

/** What the page or the person says of a call. */
export interface Result {
  toolCallId: string
  state: 'output-available' | 'output-error' | 'approval-responded' | 'output-denied'
  output?: unknown
  errorText?: string
  approval?: { id?: string; approved?: boolean; reason?: string }
}

const NO_RESULT = 'The tool call ended without a result. It may have taken effect.'

export function callsIn({ parts }: UIMessage): Call[] {
  return parts.filter(isToolUIPart) as Call[]
}

/** Gives the very same message if no call changes. */
export function mapCalls(message: UIMessage, change: (call: Call) => Call): UIMessage {
  const parts = message.parts.map((part) => (isToolUIPart(part) ? change(part as Call) : part))
  return parts.some((part, at) => part !== message.parts[at]) ? { ...message, parts } : message
}

export function awaitsOutput(call: Call): boolean {
  return call.state === 'input-available' && !call.providerExecuted
}

/** An open call waits for the page or the person. */
export function isOpen(call: Call): boolean {
  return awaitsOutput(call) || call.state === 'approval-requested'
}

export function isApproved(call: Call): boolean {
  return call.state === 'approval-responded' && call.approval.approved
}

function lacksResult(call: Call): boolean {
  return call.state === 'output-error' && call.errorText === NO_RESULT
}

export function isAboutApproval({ state }: Result): boolean {
  return state === 'approval-responded' || state === 'output-denied'
}

/** The first result wins. Only the note that a call has no result gives way to a late one. */
export function withResults(message: UIMessage, results: Result[]): UIMessage {
  const apply = (call: Call, result: Result): Call => {
    const { toolCallId, state, output, errorText, approval } = result
    if (call.toolCallId !== toolCallId) return call
    if (isAboutApproval(result))
      return call.state === 'approval-requested'
        ? ({ ...call, state, approval: { ...call.approval, ...approval } } as Call)
        : call
    const takesOutput = call.state === 'input-available' || isApproved(call) || lacksResult(call)
    return takesOutput ? ({ ...call, state, output, errorText } as Call) : call
  }
  return mapCalls(message, (call) => results.reduce(apply, call))
}

/** The results that `after` has and `before` lacks. */
export function resultsBetween(before: UIMessage, after: UIMessage): Result[] {
  const earlier = callsIn(before)
  return callsIn(after).flatMap((call) => {
    const was = earlier.findLast(({ toolCallId }) => toolCallId === call.toolCallId)
    if (!was || stageOf(call) <= stageOf(was)) return []
    const { toolCallId, state, output, errorText, approval } = call
    return { toolCallId, state, output, errorText, approval } as Result
  })
}

export function withoutResult(call: Call): Call {
  return { ...call, state: 'output-error', errorText: NO_RESULT } as Call
}

/** Ends a call that a model would refuse to go on from. An approved one is denied unless it may have run. */
export function ended(call: Call, mayHaveRun: boolean): Call {
  if (awaitsOutput(call) || (isApproved(call) && mayHaveRun)) return withoutResult(call)
  if (call.state !== 'approval-requested' && call.state !== 'approval-responded') return call
  return { ...call, state: 'output-denied', approval: { ...call.approval, approved: false } }
}

function stageOf(call: Call): number {
  if (call.state === 'approval-responded') return 1
  if (lacksResult(call)) return 2
  return call.state.startsWith('output') ? 3 : 0
}

/** Whether `message` has come further than `other` with any call. */
export function isAhead(message: UIMessage, other: UIMessage): boolean {
  return resultsBetween(other, message).length > 0
}
