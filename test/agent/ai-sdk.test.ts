import { jsonSchema, lastAssistantMessageIsCompleteWithToolCalls } from 'ai'
import { chats, createChatTransport } from 'holdpost/ai-sdk'
import { describe, expect, test, vi } from 'vitest'
import { Chat, chatOn, linesOf } from './chat-rig.js'
import { chatRig } from './transport-rig.js'

const TWO_TURNS = ['user: one', 'assistant: A', 'user: two', 'assistant: B']

describe.each([
  ['that leaves ids to the client', {}],
  ['that names its answers', { generateMessageId: () => crypto.randomUUID() }],
])('on a server %s', (_, responseOptions) => {
  test('messages typed offline wait in order, and each is answered once with the answers before it', async () => {
    const { device, outbox, runs, run, shows, holds, is } = chatRig(responseOptions)
    device.setOnline(false)
    const chat = chatOn(outbox)
    for (const text of ['one', 'two', 'three']) void chat.sendMessage({ text })
    await holds(outbox, 3)
    expect(chat.status).toBe('submitted')
    device.setOnline(true)
    for (const [index, text] of ['A', 'B', 'C'].entries()) (await run(index)).end(text)
    await shows(chat, [...TWO_TURNS, 'user: three', 'assistant: C'])
    await is(chat, 'ready')
    expect(runs.map(({ history }) => history)).toEqual([
      ['user: one'],
      TWO_TURNS.slice(0, 3),
      [...TWO_TURNS, 'user: three'],
    ])
  })

  test('a message typed while an answer streams is sent with all of that answer', async () => {
    const { outbox, runs, run, shows, holds } = chatRig(responseOptions)
    const chat = chatOn(outbox)
    void chat.sendMessage({ text: 'one' })
    ;(await run(0)).say('Xin ')
    await shows(chat, ['user: one', 'assistant: Xin '])
    void chat.sendMessage({ text: 'two' })
    await holds(outbox, 1)
    expect(runs).toHaveLength(1)
    runs[0].end('chào')
    expect((await run(1)).history).toEqual(['user: one', 'assistant: Xin chào', 'user: two'])
    runs[1].end('B')
    await shows(chat, ['user: one', 'assistant: Xin chào', 'user: two', 'assistant: B'])
  })
})

async function typeOfflineAndClose({ device, outbox, holds }) {
  device.setOnline(false)
  const chat = chatOn(outbox)
  for (const text of ['one', 'two']) void chat.sendMessage({ text })
  await holds(outbox, 2)
  await outbox.close()
  return chat.messages
}

describe('after a reload', () => {
  test('the chat shows what waits, and streams the answers in, even if the app resumes too', async () => {
    const rig = chatRig()
    await typeOfflineAndClose(rig)
    const chat = chatOn(rig.device.open())
    await rig.shows(chat, ['user: one', 'user: two'])
    await rig.is(chat, 'submitted')
    void chat.resumeStream()
    rig.device.setOnline(true)
    ;(await rig.run(0)).say('A')
    await rig.shows(chat, TWO_TURNS.slice(0, 3))
    expect(chat.status).toBe('streaming')
    rig.runs[0].end('')
    ;(await rig.run(1)).end('B')
    await rig.shows(chat, TWO_TURNS)
    await rig.is(chat, 'ready')
    expect(rig.runs.map(({ history }) => history)).toEqual([['user: one'], TWO_TURNS.slice(0, 3)])
  })

  test('a sender without the capability leaves what needs it, and a later chat gets what one with it was told', async () => {
    const rig = chatRig()
    const [one] = await typeOfflineAndClose(rig)
    rig.device.setOnline(true)
    const plain = rig.device.open()
    ;(await rig.run(0)).end('A')
    await rig.device.clock.advance(20_000)
    expect(await plain.list()).toMatchObject([{ waitingFor: { cause: 'newer_version' } }])
    const worker = rig.device.open({ capabilities: [chats] })
    ;(await rig.run(1)).end('B')
    await rig.eventually(async () => expect((await worker.receipts())[1].response.stream).toBe('done'))
    expect(rig.runs[1].history).toEqual(TWO_TURNS.slice(0, 3))
    // The app's server keeps answers under ids of its own.
    const saved = { id: 'saved', role: 'assistant', parts: [{ type: 'text', text: 'A' }] }
    await rig.shows(chatOn(plain, { messages: [one, saved] }), TWO_TURNS)
    await rig.shows(chatOn(plain), TWO_TURNS)
  })

  test('a message typed at once goes behind the stored ones', async () => {
    const rig = chatRig()
    await typeOfflineAndClose(rig)
    rig.device.setOnline(true)
    const chat = chatOn(rig.device.open())
    void chat.sendMessage({ text: 'three' })
    for (const [index, text] of ['A', 'B', 'C'].entries()) (await rig.run(index)).end(text)
    await rig.shows(chat, [...TWO_TURNS, 'user: three', 'assistant: C'])
    expect(rig.runs[2].history).toEqual([...TWO_TURNS, 'user: three'])
  })

  test('Stop takes back what waits', async () => {
    const rig = chatRig()
    await typeOfflineAndClose(rig)
    const outbox = rig.device.open()
    const chat = chatOn(outbox)
    await rig.is(chat, 'submitted')
    await chat.stop()
    await rig.holds(outbox, 0)
    expect([chat.status, linesOf(chat.messages), rig.runs]).toEqual(['ready', ['user: one', 'user: two'], []])
  })
})

test('a chat in another tab follows, and its own message has the same history', async () => {
  const { device, outbox, run, runs, shows } = chatRig()
  const [here, there] = [chatOn(outbox), chatOn(device.open())]
  void here.sendMessage({ text: 'one' })
  ;(await run(0)).say('A')
  await shows(there, TWO_TURNS.slice(0, 2))
  void there.sendMessage({ text: 'two' })
  runs[0].end('')
  ;(await run(1)).end('B')
  await shows(here, TWO_TURNS)
  await shows(there, TWO_TURNS)
  expect(here.messages.map(({ id }) => id)).toEqual(there.messages.map(({ id }) => id))
  expect(runs[1].history).toEqual(TWO_TURNS.slice(0, 3))
})

test('Stop ends the answer and takes back the messages that wait, which stay in the chat', async () => {
  const { outbox, run, runs, shows, holds, eventually } = chatRig()
  const chat = chatOn(outbox)
  void chat.sendMessage({ text: 'one' })
  ;(await run(0)).say('A')
  await shows(chat, TWO_TURNS.slice(0, 2))
  void chat.sendMessage({ text: 'two' })
  await holds(outbox, 1)
  await chat.stop()
  await eventually(async () =>
    expect(await outbox.receipts()).toMatchObject([
      { response: { stream: 'stopped' } },
      { outcome: 'cancelled' },
    ]),
  )
  expect([chat.status, chat.error]).toEqual(['ready', undefined])
  void chat.sendMessage({ text: 'three' })
  expect((await run(1)).history).toEqual([...TWO_TURNS.slice(0, 3), 'user: three'])
  expect(runs).toHaveLength(2)
})

test('Stop before the server has answered leaves no review in the way', async () => {
  const { outbox, link, answer, run, holds, eventually } = chatRig()
  link.answer = () => new Promise(() => {})
  const chat = chatOn(outbox)
  void chat.sendMessage({ text: 'one' })
  await eventually(() => expect(link.bodies).toHaveLength(1))
  await chat.stop()
  await holds(outbox, 0)
  link.answer = answer
  void chat.sendMessage({ text: 'two' })
  expect((await run(0)).history).toEqual(['user: one', 'user: two'])
})

test('regenerating in mid-answer stops that answer, and a reload shows the new one', async () => {
  const { outbox, device, run, shows } = chatRig()
  const chat = chatOn(outbox)
  void chat.sendMessage({ text: 'one' })
  ;(await run(0)).say('Wrong')
  await shows(chat, ['user: one', 'assistant: Wrong'])
  void chat.regenerate()
  const again = await run(1)
  expect(again.history).toEqual(['user: one'])
  again.end('A')
  await shows(chat, TWO_TURNS.slice(0, 2))
  await shows(chatOn(device.open()), TWO_TURNS.slice(0, 2))
})

test('an answer goes on in the same message after a tool of the page has run', async () => {
  const { outbox, device, run, shows } = chatRig(
    {},
    { place: { inputSchema: jsonSchema({ type: 'object' }) } },
  )
  const onToolCall = vi.fn(({ toolCall: { toolCallId } }) => {
    void chat.addToolOutput({ tool: 'place', toolCallId, output: 'Hanoi' })
  })
  const chat = chatOn(outbox, {
    onToolCall,
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
  })
  void chat.sendMessage({ text: 'one' })
  ;(await run(0)).callTool('place')
  ;(await run(1)).end('A')
  const lines = ['user: one', 'assistant: <output-available>A']
  await shows(chat, lines)
  await device.clock.advance(100)
  await shows(chatOn(device.open(), { onToolCall }), lines)
  expect(onToolCall).toHaveBeenCalledOnce()
})

describe('a failure is the chat’s error, is never sent again, and holds no later message up', () => {
  const event = (chunk) => new TextEncoder().encode(`data: ${JSON.stringify(chunk)}\n\n`)
  const broken = () => {
    const pieces = [
      event({ type: 'text-start', id: 't' }),
      event({ type: 'text-delta', id: 't', delta: 'Hal' }),
    ]
    const pull = (controller) =>
      pieces.length ? controller.enqueue(pieces.shift()) : controller.error(new Error())
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }))
  }
  test.each([
    ['a refusal', () => Response.json({ error: 'No credit left' }, { status: 402 }), 'No credit left', []],
    ['a lost reply', () => Promise.reject(new TypeError('reset')), 'not known whether', []],
    ['a reply that is no chat stream', () => Response.json({ ok: true }), 'no UI message stream', []],
    ['a stream that breaks', broken, 'cut off', ['assistant: Hal']],
  ])('%s', async (_, failure, words, kept) => {
    const { outbox, link, answer, run, is } = chatRig()
    link.answer = failure
    const chat = chatOn(outbox)
    void chat.sendMessage({ text: 'one' })
    await is(chat, 'error')
    expect(chat.error.message).toContain(words)
    link.answer = answer
    void chat.sendMessage({ text: 'two' })
    expect((await run(0)).history).toEqual(['user: one', ...kept, 'user: two'])
    expect(link.bodies).toHaveLength(2)
  })
})

test('a completed history goes again unchanged, and a stored reply’s Location gives the answer', async () => {
  const rig = chatRig()
  await typeOfflineAndClose(rig)
  const chat = chatOn(rig.device.open({ idempotencyWindowMs: 3_600_000 }))
  rig.device.setOnline(true)
  const first = await rig.run(0)
  rig.link.answer = async (request) => {
    const saved = await rig.answer(request)
    const text = saved.text()
    rig.link.get = async () => new Response(await text)
    rig.link.answer = () => Response.json({}, { status: 201, headers: { location: '/api/answers/2' } })
    throw new TypeError('reset')
  }
  first.end('A')
  ;(await rig.run(1)).end('B')
  await rig.shows(chat, TWO_TURNS)
  expect(rig.link.bodies).toEqual([expect.any(String), rig.link.bodies[1], rig.link.bodies[1]])
  expect(rig.runs[1].history).toEqual(TWO_TURNS.slice(0, 3))
})

test('the request is the one that the SDK’s own transport makes', async () => {
  const { outbox, link, answer, run } = chatRig()
  let seen: Request
  link.answer = (request) => {
    seen = request
    return answer(request)
  }
  const chat = chatOn(
    outbox,
    {},
    { api: '/ask', body: async () => ({ model: 'm' }), headers: { 'x-a': '1' } },
  )
  void chat.sendMessage({ text: 'one' }, { body: { tone: 'dry' }, headers: { 'x-b': '2' } })
  await run(0)
  expect([seen.url, seen.headers.get('x-a'), seen.headers.get('x-b')]).toEqual([
    'http://localhost/ask',
    '1',
    '2',
  ])
  expect(JSON.parse(link.bodies[0])).toEqual({
    id: '1',
    model: 'm',
    tone: 'dry',
    trigger: 'submit-message',
    messages: [chat.messages[0]],
  })
})

test('a chat that is not connected is told so', async () => {
  const chat = new Chat({ transport: createChatTransport(chatRig().outbox) })
  await chat.sendMessage({ text: 'one' })
  expect(chat.error.message).toContain('transport.connect(chat)')
})
