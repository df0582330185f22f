/** With no fault, the chat and its requests are those of the SDK's own transport. */
import { deepStrictEqual } from 'node:assert'
import { DefaultChatTransport } from 'ai'
import { createChatTransport } from 'holdpost/ai-sdk'
import { Random } from '../../simulation/world/random.js'
import { Device } from './device.js'
import { act, type Deed, openCallsOf, openChat } from './page.js'
import { Server } from './server.js'

const DEEDS: Deed[] = ['type', 'type', 'type', 'edit', 'regenerate', 'remove']

/** The ids that the SDK or Holdpost makes up become numbers, in the order in which they first appear. */
function comparable(value: unknown) {
  const ids = new Map()
  const number = (id) => ids.get(id) ?? ids.set(id, `#${ids.size}`).get(id)
  const isMadeUp = (key, text) =>
    (key === 'id' || key === 'messageId') && text && !/^(m\d+|named-\d+|1)$/.test(text)
  return JSON.parse(JSON.stringify(value, (key, text) => (isMadeUp(key, text) ? number(text) : text)))
}

async function play(seed: number, isHoldpost: boolean, count: (what: string) => void) {
  const random = new Random(seed)
  const device = new Device(new Random(seed + 1), 0)
  const server = new Server(seed, random.chance(0.5))
  let stalls = false
  const send = async (request: Request) => {
    if (request.method !== 'POST') return new Response(null, { status: 404 })
    const events = await server.answer(await request.json())
    const given = stalls
      ? events.slice(0, events.findIndex((event) => event.includes('text-delta')) + 1)
      : events
    const start = (controller) => {
      controller.enqueue(new TextEncoder().encode(given.join('')))
      if (!stalls) controller.close()
    }
    return new Response(new ReadableStream({ start }), { headers: { 'content-type': 'text/event-stream' } })
  }
  const transport = isHoldpost
    ? createChatTransport(device.open(send).outbox)
    : new DefaultChatTransport({
        fetch: (url, { body, method }) => send(new Request(`http://localhost${url}`, { body, method })),
      })
  const placed = []
  const chat = openChat(transport, [], async (id) => void placed.push(id), random.chance(0.5))
  transport.connect?.(chat)
  const seen = []
  for (let step = 0; step < 5; step++) {
    // The SDK's own transport sends an open call on with a new message, and the model refuses that.
    const picked = openCallsOf(chat.messages).length ? 'answer' : random.pick(DEEDS)
    // Asked to regenerate the second of two answers in a row, it overwrites the first. Holdpost keeps both.
    const hasTwoAnswers = /assistant,assistant/.test(`${chat.messages.map(({ role }) => role)}`)
    const deed = picked === 'regenerate' && hasTwoAnswers ? 'remove' : picked
    stalls = deed === 'type' && random.chance(0.2)
    const done = act(chat, deed, random, `m${step}`)
    await device.clock.advance(1000)
    if (stalls) await Promise.all([chat.stop(), device.clock.advance(1000)])
    if (done) count(`calm: ${stalls ? 'stop' : deed}`)
    seen.push({
      step,
      deed,
      messages: structuredClone(chat.messages),
      status: chat.status,
      error: chat.error?.message,
    })
  }
  return comparable({ seen, requests: server.requests, ran: server.ran, placed, errors: server.errors })
}

export async function playCalm(seed: number, count: (what: string) => void): Promise<void> {
  deepStrictEqual(await play(seed, true, count), await play(seed, false, () => {}))
}
