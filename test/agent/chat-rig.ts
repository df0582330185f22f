import { AbstractChat, convertToModelMessages, streamText, validateUIMessages } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { createChatTransport } from 'holdpost/ai-sdk'

/** The SDK's chat on plain state, as the frameworks' own are on theirs. */
export class Chat extends AbstractChat<never> {
  constructor({ messages = [], ...init }) {
    const state = {
      status: 'ready',
      error: undefined,
      messages,
      pushMessage(message) {
        state.messages = [...state.messages, structuredClone(message)]
      },
      popMessage() {
        state.messages = state.messages.slice(0, -1)
      },
      replaceMessage(index, message) {
        state.messages = state.messages.with(index, structuredClone(message))
      },
      snapshot: (thing) => structuredClone(thing),
    }
    super({ id: '1', ...init, state })
  }
}

export function chatOn(outbox, { fetchedAt, ...init } = {}, options = {}) {
  const transport = createChatTransport(outbox, options)
  const chat = new Chat({ transport, ...init })
  chat.disconnect = transport.connect(chat, { fetchedAt })
  return chat
}

const textOf = (parts) =>
  parts.map((part) => part.text ?? (part.toolCallId ? `<${part.state ?? part.type}>` : '')).join('')

export const said = (role, id, text = id) => ({ id, role, parts: [{ type: 'text', text }] })

/** A chat's messages, or a model's prompt, as lines. */
export const linesOf = (messages) =>
  messages.map(({ role, parts, content }) => `${role}: ${textOf(parts ?? content)}`)

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } }

/** The SDK's usual route, on a mock model whose every run speaks when the test says. */
export function modelServer(responseOptions = {}, tools = undefined) {
  const runs = []
  const model = new MockLanguageModelV3({
    async doStream({ prompt, abortSignal }) {
      const stream = new ReadableStream({
        start(controller) {
          const finish = (unified) => {
            controller.enqueue({ type: 'finish', finishReason: { unified }, usage })
            controller.close()
          }
          const run = {
            history: linesOf(prompt),
            abortSignal,
            hasSpoken: false,
            say(delta) {
              if (!run.hasSpoken) controller.enqueue({ type: 'text-start', id: 't' })
              run.hasSpoken = true
              controller.enqueue({ type: 'text-delta', id: 't', delta })
            },
            end(delta) {
              run.say(delta)
              controller.enqueue({ type: 'text-end', id: 't' })
              finish('stop')
            },
            callTool(...names) {
              for (const toolName of names)
                controller.enqueue({
                  type: 'tool-call',
                  toolCallId: `${toolName}-${runs.indexOf(run)}`,
                  toolName,
                  input: '{}',
                })
              finish('tool-calls')
            },
          }
          runs.push(run)
        },
      })
      return { stream }
    },
  })
  const answer = async (request: Request) => {
    const messages = await validateUIMessages({ messages: (await request.json()).messages })
    const prompt = await convertToModelMessages(messages)
    return streamText({
      model,
      tools,
      messages: prompt,
      abortSignal: request.signal,
    }).toUIMessageStreamResponse({
      originalMessages: messages,
      ...responseOptions,
    })
  }
  return { runs, answer }
}
