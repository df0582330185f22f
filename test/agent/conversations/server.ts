import { convertToModelMessages, jsonSchema, streamText, validateUIMessages } from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { Random } from '../../simulation/world/random.js'

const inputSchema = jsonSchema({ type: 'object' })
const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } }

/**
 * The SDK's usual route. `search` runs on the server, and `pay` too once it is approved. The page runs
 * `place`, and the person answers `ask`. What the model says depends only on the seed and the request's number.
 */
export class Server {
  readonly requests = []
  /** The id of each call that it ran. */
  readonly ran: string[] = []
  readonly errors: string[] = []
  /** The chat as it was last saved. */
  saved = []
  onRun = (_toolCallId: string) => {}
  readonly #seed: number
  readonly #namesAnswers: boolean

  constructor(seed: number, namesAnswers: boolean) {
    this.#seed = seed
    this.#namesAnswers = namesAnswers
  }

  /** The events of the answer. Each word and call id is one that no other answer has. */
  async answer(body): Promise<string[]> {
    const number = this.requests.push(body)
    const random = new Random(this.#seed * 1000 + number)
    const execute = async (_, { toolCallId }) => {
      this.ran.push(toolCallId)
      this.onRun(toolCallId)
      return 'done'
    }
    const tools = {
      search: { inputSchema, execute },
      pay: { inputSchema, execute, needsApproval: true },
      place: { inputSchema },
      ask: { inputSchema },
    }
    const isLast = body.messages.at(-1).id === 'last'
    const goesOn = body.messages.at(-1).role === 'assistant'
    const count = isLast || !random.chance(goesOn ? 0.2 : 0.6) ? 0 : random.pick([1, 1, 1, 2])
    const parts = [
      { type: 'text-start', id: 't' },
      ...['a', 'b'].map((word) => ({ type: 'text-delta', id: 't', delta: `${word}${number} ` })),
      { type: 'text-end', id: 't' },
      ...Array.from({ length: count }, (_, at) => ({
        ...{ type: 'tool-call', toolCallId: `call-${number}-${at}`, input: '{}' },
        toolName: random.pick(['search', 'pay', 'pay', 'place', 'place', 'ask']),
      })),
      { type: 'finish', finishReason: { unified: count ? 'tool-calls' : 'stop' }, usage },
    ]
    const model = new MockLanguageModelV3({ doStream: async () => ({ stream: ReadableStream.from(parts) }) })
    const events = []
    try {
      const messages = await validateUIMessages({ messages: body.messages })
      const result = streamText({
        ...{ model, tools, messages: await convertToModelMessages(messages) },
        onError: ({ error }) => void this.errors.push(`request ${number}: ${error}`),
      })
      const stream = result.toUIMessageStream({
        originalMessages: messages,
        generateMessageId: this.#namesAnswers ? () => `named-${number}` : undefined,
        onFinish: ({ messages }) => {
          this.saved = JSON.parse(JSON.stringify(messages)).map((message) => ({
            ...message,
            id: message.id || `saved-${number}`,
          }))
        },
      })
      for await (const chunk of stream) events.push(`data: ${JSON.stringify(chunk)}\n\n`)
    } catch (error) {
      this.errors.push(`request ${number}: ${error}`)
    }
    return [...events, 'data: [DONE]\n\n']
  }
}
