/** All that Holdpost needs of the SDK's `Chat` beyond its transport, which hears only of requests. */
import type { AbstractChat, ChatInit, ChatRequestOptions, UIMessage } from 'ai'
import { demand } from '../../core/errors.js'
import { callsIn, type Result } from './calls.js'
import type { TurnRequest } from './conversation.js'
import { plain } from './screen.js'

/** What is used of the `Chat` of @ai-sdk/react, @ai-sdk/vue or @ai-sdk/svelte. */
export interface ConnectedChat<Message extends UIMessage = UIMessage> {
  readonly id: string
  messages: Message[]
  resumeStream(): Promise<void>
}

type Public = 'stop' | 'addToolOutput' | 'addToolResult' | 'addToolApprovalResponse'

/** The SDK's types hide `makeRequest` and the callbacks. Its `resumeStream` cannot add to a message. */
export interface SdkChat
  extends ConnectedChat,
    Pick<AbstractChat<UIMessage>, Public>,
    Pick<ChatInit<UIMessage>, 'onToolCall' | 'sendAutomaticallyWhen'> {
  makeRequest(request: Pick<TurnRequest, 'trigger' | 'messageId'> & ChatRequestOptions): Promise<void>
}

export function checkChat(chat: ConnectedChat): asserts chat is SdkChat {
  demand(
    typeof chat?.resumeStream === 'function' && !('setMessages' in chat),
    'connect takes a Chat. Make one with new Chat({ id, transport }), and give it to useChat({ chat })',
  )
  demand(
    ['makeRequest', 'onToolCall', 'sendAutomaticallyWhen'].every((name) => name in chat),
    'holdpost/ai-sdk does not know the Chat of this version of the ai package. It knows versions 6 and 7',
  )
  demand(
    chat.messages.every((message) => typeof message?.id === 'string' && Array.isArray(message.parts)),
    'Each message of the chat needs an id that is a string, and parts',
  )
}

interface ChatListener {
  stop(): Promise<void>
  result(messageId: string, result: Result, options: ChatRequestOptions | undefined): void
  /** Whether this chat is the one that runs the call. */
  mayRun(toolCallId: string): Promise<boolean>
}

/** Has the chat's own methods tell the listener too. */
export function listenTo(chat: SdkChat, listener: ChatListener): void {
  const { stop, addToolOutput, addToolApprovalResponse, onToolCall } = chat
  const tell = (
    isMeant: (call: ReturnType<typeof callsIn>[number]) => boolean,
    result: Omit<Result, 'toolCallId'>,
    options: ChatRequestOptions | undefined,
  ): void => {
    const message = chat.messages.findLast((message) => callsIn(message).some(isMeant))
    const toolCallId = message && callsIn(message).findLast(isMeant)?.toolCallId
    if (message && toolCallId) listener.result(message.id, plain({ ...result, toolCallId }), options)
  }
  chat.stop = async () => {
    await Promise.all([listener.stop(), stop()])
  }
  chat.addToolOutput = chat.addToolResult = async (given) => {
    const { state = 'output-available', output, errorText, options } = given
    tell(({ toolCallId }) => toolCallId === given.toolCallId, { state, output, errorText }, options)
    return addToolOutput(given)
  }
  chat.addToolApprovalResponse = async (given) => {
    const { id, approved, reason, options } = given
    tell(
      ({ approval }) => approval?.id === id,
      { state: 'approval-responded', approval: { id, approved, reason } },
      options,
    )
    return addToolApprovalResponse(given)
  }
  if (onToolCall)
    chat.onToolCall = async (given) => {
      if (await listener.mayRun(given.toolCall.toolCallId)) await onToolCall(given)
    }
}
