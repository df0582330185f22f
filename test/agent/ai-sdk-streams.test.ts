import { chats } from 'holdpost/ai-sdk'
import { describe, expect, test, vi } from 'vitest'
import { Random } from '../simulation/world/random.js'
import { chatOn, linesOf, said } from './chat-rig.js'
import { Device } from './conversations/device.js'
import { chatRig } from './transport-rig.js'

const events = (...chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('')
const delta = (text) => ({ type: 'text-delta', id: 't', delta: text })
const answerOf = (words: string[], messageId = 'answer') =>
  events(
    { type: 'start', messageId },
    { type: 'text-start', id: 't' },
    ...words.map(delta),
    { type: 'text-end', id: 't' },
    { type: 'finish' },
  )

/** `end` is what happens after the text: the body ends, breaks or stalls. */
function streamed(text: string, end = 'close', headers = {}) {
  const pieces = [new TextEncoder().encode(text)]
  const pull = (controller) => {
    if (pieces.length) controller.enqueue(pieces.pop())
    else if (end !== 'stall') controller[end](new TypeError('terminated'))
  }
  return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), {
    headers: { 'content-type': 'text/event-stream', ...headers },
  })
}

const WHOLE = answerOf(['Xin ', 'chào'])
/** It ends in the middle of an event. */
const HALF = WHOLE.slice(0, WHOLE.indexOf('chào'))
const ANSWERED = ['user: one', 'assistant: Xin chào']

function ask(reply, init = {}) {
  const rig = chatRig()
  rig.link.answer = reply
  const chat = chatOn(rig.outbox, init)
  void chat.sendMessage({ id: 'one', parts: [{ type: 'text', text: 'one' }] })
  return { ...rig, chat }
}

test('a model that is silent for 45 s gives its answer', async () => {
  const { outbox, device, run, shows } = chatRig()
  const chat = chatOn(outbox)
  void chat.sendMessage({ text: 'one' })
  await run(0)
  await device.clock.advance(45_000)
  ;(await run(0)).end('Xin chào')
  await shows(chat, ANSWERED)
})

test.each(['at once', 'later'])(
  'the server’s id is kept when a data part comes before start, which comes %s',
  async (when) => {
    const onData = vi.fn()
    const onFinish = vi.fn()
    const { readable, writable } = new TransformStream()
    const writer = writable.getWriter()
    const write = (text) => void writer.write(new TextEncoder().encode(text))
    write(events({ type: 'data-weather', id: 'w', data: 'sun' }))
    const { chat, device, is, eventually } = ask(() => new Response(readable), { onData, onFinish })
    if (when === 'later') await eventually(() => expect(chat.messages).toHaveLength(2))
    write(WHOLE)
    void writer.close()
    await is(chat, 'ready')
    const other = chatOn(device.open())
    await device.clock.advance(100)
    const message = { id: 'answer', parts: [{ data: 'sun' }, { text: 'Xin chào' }] }
    for (const { messages } of [chat, other]) expect(messages).toMatchObject([{}, message])
    expect([onData.mock.calls.length, onFinish.mock.calls]).toMatchObject([1, [[{ message }]]])
  },
)

describe('a cut answer', () => {
  const at = (path, reply) => (request) =>
    new URL(request.url).pathname === path ? reply() : new Response(null, { status: 404 })

  test.each([
    ['the SDK’s URL', {}, at('/api/chat/1/stream', () => streamed(WHOLE))],
    ['its Location', { location: '/answers/1' }, at('/answers/1', () => streamed(WHOLE))],
    [
      'its Location, in other pieces',
      { location: '/answers/1' },
      at('/answers/1', () => streamed(answerOf(['Xin chào']))),
    ],
    [
      'the SDK’s URL, where its Location has none',
      { location: '/answers/1' },
      at('/api/chat/1/stream', () => streamed(WHOLE)),
    ],
  ])('is fetched again at %s, and shows each part once', async (_, headers, get) => {
    const onFinish = vi.fn()
    const { chat, link, shows, is } = ask(() => streamed(HALF, 'error', headers), { onFinish })
    link.get = get
    await shows(chat, ANSWERED)
    await is(chat, 'ready')
    expect([link.bodies.length, linesOf([onFinish.mock.lastCall[0].message])]).toEqual([1, ANSWERED.slice(1)])
  })

  test('is fetched again for the next message’s history, with no chat open', async () => {
    const { chat, outbox, device, link, answer, shows, holds, run } = ask(() => streamed(HALF, 'stall'))
    await shows(chat, ['user: one', 'assistant: Xin '])
    void chat.sendMessage({ text: 'two' })
    await holds(outbox, 1)
    await outbox.close()
    Object.assign(link, { answer, get: () => streamed(WHOLE) })
    device.open({ capabilities: [chats] })
    expect((await run(0)).history).toEqual([...ANSWERED, 'user: two'])
  })

  test.each([
    ['nothing', () => new Response(null, { status: 204 })],
    ['a later answer', () => streamed(answerOf(['Other'], 'later'))],
    ['the app’s page', () => new Response('<!doctype html>', { headers: { 'content-type': 'text/html' } })],
    ['a lasting failure', () => new Response(null, { status: 500 })],
  ])('ends in an error where the server has %s', async (_, get) => {
    const { chat, link, is } = ask(() => streamed(HALF, 'error'))
    link.get = get
    await is(chat, 'error')
    expect([chat.error.code, linesOf(chat.messages)]).toEqual([
      'stream_cut',
      ['user: one', 'assistant: Xin '],
    ])
  })

  test('is no error where the app’s history has all of it', async () => {
    const { chat, outbox, device, shows } = ask(() => streamed(HALF, 'stall'))
    await shows(chat, ['user: one', 'assistant: Xin '])
    await outbox.close()
    const reloaded = chatOn(device.open(), {
      messages: [said('user', 'one'), said('assistant', 'answer', 'Xin chào')],
    })
    await device.clock.advance(500)
    expect([reloaded.status, linesOf(reloaded.messages)]).toEqual(['ready', ANSWERED])
  })

  test('by a tab that died is noticed with no time passing, and told in a chat’s words', async () => {
    const device = new Device(new Random(1), 0)
    const send = async ({ method }) =>
      method === 'POST' ? streamed(HALF, 'stall') : new Response(null, { status: 404 })
    const tab = device.open(send)
    void chatOn(tab.outbox).sendMessage({ text: 'one' })
    await device.clock.advance(500)
    tab.kill()
    const chat = chatOn(device.open(send).outbox)
    await expect
      .poll(() => chat.error?.message)
      .toMatch(/^The answer was cut off.*The message is not sent again$/)
    expect(linesOf(chat.messages)).toEqual(['user: one', 'assistant: Xin '])
  })
})

test.each([
  ['plain text', () => new Response('Hello'), 'it is text/plain'],
  ['the SDK’s older protocol', () => new Response('0:"Hello"\n'), 'no UI message stream'],
  ['another API’s events', () => streamed(events({ choices: [] }), 'stall'), 'it holds {"choices":[]}'],
  ['events that are not JSON', () => streamed('data: Hello\n\n'), 'no UI message stream'],
  ['parts out of order', () => streamed(events(delta('Hello'))), 'missing text part'],
  [
    'the server’s own error',
    () => streamed(events({ type: 'error', errorText: 'Overloaded' }), 'stall'),
    'Overloaded',
  ],
])(
  'a reply of %s gives an error that names the cause, and the message behind it goes',
  async (_, reply, words) => {
    const onError = vi.fn()
    const { chat, link, answer, run } = ask(
      () => {
        link.answer = answer
        return reply()
      },
      { onError },
    )
    await Promise.resolve()
    void chat.sendMessage({ text: 'two' })
    expect((await run(0)).history).toEqual(['user: one', 'user: two'])
    expect(onError.mock.calls).toMatchObject([[{ message: expect.stringContaining(words) }]])
  },
)

test('a message that a frozen tab has stored is sent by another', async () => {
  const device = new Device(new Random(1), 0)
  const send = vi.fn(async () => streamed(WHOLE))
  device.tabs.setOnline(false)
  const frozen = device.open(send)
  void chatOn(frozen.outbox).sendMessage({ text: 'one' })
  await device.clock.advance(500)
  frozen.life.isDead = true
  const chat = chatOn(device.open(send).outbox)
  device.tabs.setOnline(true)
  await device.clock.advance(15_000)
  expect(linesOf(chat.messages)).toEqual(ANSWERED)
})

test('an answer with an image of 5 MB is kept whole', async () => {
  const url = `data:image/png;base64,${'A'.repeat(5_000_000)}`
  const { chat, device, is, eventually } = ask(() =>
    streamed(events({ type: 'file', mediaType: 'image/png', url }) + WHOLE),
  )
  await eventually(() => expect(chat.messages).toHaveLength(2))
  await is(chat, 'ready')
  const other = chatOn(device.open())
  await eventually(() => expect(other.messages[1]?.parts[0].url.length).toBe(url.length))
})

test('a chat of 200 messages with a photo of 3 MB takes little more than its own size, and pushes out no receipt', async () => {
  const device = new Device(new Random(1), 0)
  let count = 0
  const words = Array(150).fill('word ')
  const { outbox } = device.open(
    async ({ url }) =>
      url.endsWith('/api/chat') ? streamed(answerOf(words, `answer-${count++}`)) : Response.json({}),
    { ledger: { maxBytes: 2 ** 18 } },
  )
  const note = await outbox.submit({ entityId: 'note', method: 'PUT', url: '/note', body: {} })
  const chat = chatOn(outbox)
  const photo = {
    type: 'file',
    mediaType: 'image/jpeg',
    url: `data:image/jpeg;base64,${'A'.repeat(3_000_000)}`,
  }
  for (let turn = 0; turn < 100; turn++) {
    void chat.sendMessage({ text: `Question ${turn}`, files: turn ? [] : [photo] })
    await device.clock.advance(200)
  }
  const rows = [...device.databases.values()].flatMap(({ tables }) =>
    [...tables.values()].flatMap((table) => [...table.values()]),
  )
  const stored = rows.reduce(
    (size, { record }) => size + JSON.stringify(record).length + (record.value?.byteLength ?? 0),
    0,
  )
  expect([chat.messages.length, chat.status]).toEqual([200, 'ready'])
  expect(stored / JSON.stringify(chat.messages).length).toBeLessThan(1.1)
  expect(await outbox.settled(note.operationId)).toMatchObject({ outcome: 'committed' })
})
