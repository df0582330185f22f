import { createChatTransport } from 'holdpost/ai-sdk'
import { describe, expect, test, vi } from 'vitest'
import { EMPTY } from '../../src/clients/ai-sdk/conversation.js'
import { withEdits } from '../../src/clients/ai-sdk/edits.js'
import { extensionOf } from '../../src/outbox/extension.js'
import { Chat, chatOn, linesOf, said } from './chat-rig.js'
import { chatRig } from './transport-rig.js'

const TWO_TURNS = ['user: one', 'assistant: A', 'user: two', 'assistant: B']

/** A chat of two turns, and the time between them. */
async function chatted(responseOptions = { generateMessageId: () => crypto.randomUUID() }) {
  const rig = chatRig(responseOptions)
  const chat = chatOn(rig.outbox)
  const times = []
  for (const [index, [text, answer]] of [
    ['one', 'A'],
    ['two', 'B'],
  ].entries()) {
    times.push(rig.device.clock.now())
    void chat.sendMessage({ text })
    ;(await rig.run(index)).end(answer)
    await rig.is(chat, 'ready')
    await rig.device.clock.advance(1000)
  }
  async function reload(init = {}) {
    await rig.device.clock.advance(100)
    await rig.outbox.close()
    rig.outbox = rig.device.open()
    const reloaded = chatOn(rig.outbox, init)
    await rig.device.clock.advance(100)
    return reloaded
  }
  async function nextHistory(asker) {
    const index = rig.runs.length
    void asker.sendMessage({ text: 'next' })
    return (await rig.run(index)).history
  }
  return Object.assign(rig, { chat, between: times[1], reload, nextHistory })
}

describe('messages stay away, through a reload and from the model,', () => {
  test.each([
    ['that the app removes', (messages) => messages.slice(2), TWO_TURNS.slice(2)],
    ['when the app clears the chat', () => [], []],
  ])('%s', async (_, remove, left) => {
    const { chat, device, reload, shows, nextHistory } = await chatted()
    const other = chatOn(device.open())
    await shows(other, TWO_TURNS)
    chat.messages = remove(chat.messages)
    await shows(other, left)
    expect(await nextHistory(await reload())).toEqual([...left, 'user: next'])
  })

  test('that an edit on another device has cut off', async () => {
    const { chat, reload, nextHistory } = await chatted()
    const messages = [said('user', chat.messages[0].id, 'edited'), said('assistant', 'C')]
    expect(await nextHistory(await reload({ messages }))).toEqual([
      'user: edited',
      'assistant: C',
      'user: next',
    ])
  })

  test('when another device has cleared the chat, and the empty history is dated', async () => {
    const { device, reload, nextHistory } = await chatted()
    expect(await nextHistory(await reload({ fetchedAt: device.clock.now() }))).toEqual(['user: next'])
  })

  test('that were removed after the history was read', async () => {
    const { chat, device, reload } = await chatted()
    const read = { messages: chat.messages, fetchedAt: device.clock.now() }
    await device.clock.advance(100)
    chat.messages = chat.messages.slice(0, 2)
    expect(linesOf((await reload(read)).messages)).toEqual(TWO_TURNS.slice(0, 2))
  })

  test('that are removed while the next one waits', async () => {
    const { chat, device, run, holds, outbox } = await chatted()
    device.setOnline(false)
    void chat.sendMessage({ text: 'next' })
    await holds(outbox, 1)
    chat.messages = chat.messages.slice(2)
    await device.clock.advance(100)
    device.setOnline(true)
    expect((await run(2)).history).toEqual([...TWO_TURNS.slice(2), 'user: next'])
  })
})

describe('on top of the app’s history goes', () => {
  test('what was answered after it was read', async () => {
    const { chat, between, reload } = await chatted()
    const reloaded = await reload({ messages: chat.messages.slice(0, 2), fetchedAt: between })
    expect(linesOf(reloaded.messages)).toEqual(TWO_TURNS)
  })

  test('a message that failed', async () => {
    const { chat, link, is, reload } = await chatted()
    const messages = chat.messages
    link.answer = () => new Response(null, { status: 402 })
    void chat.sendMessage({ text: 'refused' })
    await is(chat, 'error')
    expect(linesOf((await reload({ messages })).messages)).toEqual([...TWO_TURNS, 'user: refused'])
  })

  test('an edit that waits, without what it has replaced', async () => {
    const { chat, device, run, reload } = await chatted()
    const messages = chat.messages
    device.setOnline(false)
    void chat.sendMessage({ text: 'edited', messageId: messages[0].id })
    expect(linesOf((await reload({ messages })).messages)).toEqual(['user: edited'])
    device.setOnline(true)
    expect((await run(2)).history).toEqual(['user: edited'])
  })

  test('a message that waits, also when the app sets its history later', async () => {
    const { chat, device, run, shows, reload } = await chatted()
    const loaded = structuredClone([...chat.messages, said('user', 'elsewhere'), said('assistant', 'C')])
    device.setOnline(false)
    void chat.sendMessage({ text: 'waits' })
    const reloaded = await reload()
    reloaded.messages = loaded
    await shows(reloaded, [...linesOf(loaded), 'user: waits'])
    device.setOnline(true)
    expect((await run(2)).history).toEqual([...linesOf(loaded), 'user: waits'])
  })
})

describe('an edit that waits outlives a tab that has yet to show it, and', () => {
  test.each([
    [
      'edits the same message',
      (chat) => void chat.sendMessage({ text: 'again', messageId: chat.messages[2].id }),
      ['user: edited', 'user: again'],
    ],
    [
      'marks the same message',
      (chat) => {
        chat.messages = chat.messages.with(2, { ...chat.messages[2], metadata: { isRead: true } })
      },
      ['user: edited'],
    ],
  ])('%s', async (_, change, left) => {
    const { chat, device, run, shows } = await chatted()
    const messages = structuredClone(chat.messages)
    device.setOnline(false)
    void chat.sendMessage({ text: 'edited', messageId: messages[2].id })
    await device.clock.advance(1000)
    const other = chatOn(device.open(), { messages })
    change(other)
    await device.clock.advance(1000)
    const expected = [...TWO_TURNS.slice(0, 2), ...left]
    for (const tab of [chat, other]) await shows(tab, expected)
    device.setOnline(true)
    expect((await run(2)).history).toEqual(expected)
  })
})

test('words that were kept from another tab’s edit go when their own tab removes them', () => {
  const version = (text) => said('user', 'm', text)
  const start = withEdits(EMPTY, [], [version('mine')], 1)
  const crossed = withEdits(start, [version('old')], [version('theirs')], 2)
  const after = (messages) =>
    linesOf(withEdits(crossed, [version('mine')], messages, 3).entries.map(({ message }) => message))
  expect(after([])).toEqual(['user: theirs'])
  expect(after([version('new')])).toEqual(['user: theirs', 'user: new'])
})

test('a chat that was only looked at takes no room', async () => {
  const { outbox, device } = chatRig()
  chatOn(outbox, { messages: [said('user', 'one'), said('assistant', 'A')] })
  await device.clock.advance(100)
  expect(await extensionOf(outbox).read((tx) => tx.extras.under(['chat']))).toEqual([])
})

test('a message whose request cannot be made stays, as one that has failed', async () => {
  const { chat: first, outbox, is, reload } = await chatted()
  const { messages } = first
  const chat = chatOn(outbox, {}, { body: () => Promise.reject(new Error('No model is chosen')) })
  void chat.sendMessage({ text: 'three' })
  await is(chat, 'error')
  expect(linesOf((await reload({ messages })).messages)).toEqual([...TWO_TURNS, 'user: three'])
})

test('a chat whose outbox closes says so', async () => {
  const { outbox, device, holds, is } = chatRig()
  device.setOnline(false)
  const chat = chatOn(outbox)
  void chat.sendMessage({ text: 'one' })
  await holds(outbox, 1)
  await outbox.close()
  await is(chat, 'error')
  expect(chat.error.code).toBe('closed')
})

test('a history that is set in mid-answer leaves the answer and what waits', async () => {
  const { outbox, run, shows, holds } = chatRig({ generateMessageId: () => crypto.randomUUID() })
  const chat = chatOn(outbox)
  void chat.sendMessage({ text: 'one' })
  ;(await run(0)).say('A')
  await shows(chat, TWO_TURNS.slice(0, 2))
  const loaded = structuredClone(chat.messages)
  void chat.sendMessage({ text: 'two' })
  await holds(outbox, 1)
  chat.messages = loaded
  ;(await run(0)).end('')
  ;(await run(1)).end('B')
  await shows(chat, TWO_TURNS)
})

test.each(['its local id', 'the server’s id'])(
  'a chat that is created offline goes on under %s',
  async (which) => {
    const { outbox, device, link, answer, run, shows, holds } = chatRig()
    link.answer = (request) =>
      request.url.endsWith('/chats') ? Response.json({ id: 'c7' }, { status: 201 }) : answer(request)
    device.setOnline(false)
    const id = outbox.newId()
    await outbox.submit({ entityId: `room/${id}`, method: 'POST', url: '/chats', body: {}, creates: id })
    let chat = chatOn(outbox, { id })
    for (const text of ['one', 'two']) void chat.sendMessage({ text })
    await holds(outbox, 3)
    device.setOnline(true)
    const first = await run(0)
    if (which !== 'its local id') chat = chatOn(device.open(), { id: 'c7' })
    first.end('A')
    ;(await run(1)).end('B')
    await shows(chat, TWO_TURNS)
    expect(link.bodies.slice(1).map((body) => JSON.parse(body).id)).toEqual(['c7', 'c7'])
  },
)

test('an empty history that is set later leaves the first message waiting, and clearing then takes it back', async () => {
  const { outbox, device, holds, shows } = chatRig()
  device.setOnline(false)
  void chatOn(outbox).sendMessage({ text: 'one' })
  await holds(outbox, 1)
  await outbox.close()
  const reloaded = device.open()
  const chat = chatOn(reloaded)
  await shows(chat, ['user: one'])
  chat.messages = []
  await shows(chat, ['user: one'])
  await holds(reloaded, 1)
  chat.messages = []
  await holds(reloaded, 0)
})

test('a new answer that the server gives the id of the answer before it does not overwrite that', async () => {
  const { chat, run, shows } = await chatted()
  chat.messages = chat.messages.toSpliced(2, 1)
  void chat.regenerate()
  ;(await run(2)).end('C')
  await shows(chat, ['user: one', 'assistant: A', 'assistant: C'])
})

test.each(['the tab that asked', 'another tab'])(
  'an empty history that is set later in %s leaves a first answer that is still coming',
  async (where) => {
    const { outbox, device, run, shows } = chatRig()
    const chat = chatOn(outbox)
    void chat.sendMessage({ text: 'one' })
    ;(await run(0)).say('A')
    const other = chatOn(device.open())
    for (const tab of [chat, other]) await shows(tab, TWO_TURNS.slice(0, 2))
    const loader = where === 'another tab' ? other : chat
    loader.messages = []
    await device.clock.advance(100)
    for (const tab of [chat, other]) await shows(tab, TWO_TURNS.slice(0, 2))
    ;(await run(0)).end('B')
    for (const tab of [chat, other]) await shows(tab, ['user: one', 'assistant: AB'])
  },
)

test('a greeting is no history', async () => {
  const { reload } = await chatted()
  expect(linesOf((await reload({ messages: [said('assistant', 'Hello')] })).messages)).toEqual(TWO_TURNS)
})

test('a chat that comes back on screen takes over from the one that left', async () => {
  const { outbox, run, shows, is } = chatRig()
  const left = chatOn(outbox)
  void left.sendMessage({ text: 'one' })
  ;(await run(0)).say('A')
  await shows(left, TWO_TURNS.slice(0, 2))
  left.disconnect()
  const chat = chatOn(outbox)
  await is(chat, 'streaming')
  ;(await run(0)).end('B')
  await is(chat, 'ready')
  expect(linesOf(chat.messages)).toEqual(['user: one', 'assistant: AB'])
})

test('forget leaves no word of a chat on the device, and sends nothing more', async () => {
  const { chat, outbox, device, run, runs, holds, shows } = await chatted()
  void chat.sendMessage({ text: 'three' })
  ;(await run(2)).say('secret')
  void chat.sendMessage({ text: 'four' })
  await holds(outbox, 1)
  await Promise.all([createChatTransport(device.open()).forget('1'), device.clock.advance(1000)])
  await shows(chat, [])
  const stored = await extensionOf(outbox).read((tx) =>
    Promise.all([tx.extras.under(['chat']), tx.extras.under(['stream'])]),
  )
  expect([stored, await outbox.list(), runs.length, chat.status]).toEqual([[[], []], [], 3, 'ready'])
  expect((await outbox.receipts()).filter(({ value, response }) => value || response)).toEqual([])
})

describe('prepareSendMessagesRequest', () => {
  test('gets the history as it is when the message leaves, also after a reload', async () => {
    const { outbox, device, link, answer, run, holds } = chatRig()
    const prepareSendMessagesRequest = vi.fn(({ id, messages, body, requestMetadata }) => ({
      api: `/api/chats/${id}`,
      headers: { 'x-count': `${messages.length}` },
      body: { messages: messages.slice(-2), ...body, requestMetadata },
    }))
    const options = { body: { model: 'm' }, prepareSendMessagesRequest }
    const seen = []
    link.answer = (request) => {
      seen.push([request.url, request.headers.get('x-count')])
      return answer(request)
    }
    device.setOnline(false)
    const chat = chatOn(outbox, {}, options)
    for (const text of ['one', 'two']) void chat.sendMessage({ text }, { metadata: text })
    await holds(outbox, 2)
    await outbox.close()
    createChatTransport(device.open(), options)
    device.setOnline(true)
    ;(await run(0)).end('A')
    expect((await run(1)).history).toEqual(['assistant: A', 'user: two'])
    expect(seen).toEqual(['1', '3'].map((count) => ['http://localhost/api/chats/1', count]))
    expect(JSON.parse(link.bodies[1])).toMatchObject({ model: 'm', requestMetadata: 'two' })
    expect(prepareSendMessagesRequest).toHaveBeenCalledTimes(2)
  })

  test('that throws gives the chat its error, and the next message goes', async () => {
    const { outbox, run, is } = chatRig()
    const prepareSendMessagesRequest = vi.fn(({ messages }) => ({ body: { messages } }))
    prepareSendMessagesRequest.mockRejectedValueOnce(new Error('No model is chosen'))
    const chat = chatOn(outbox, {}, { prepareSendMessagesRequest })
    void chat.sendMessage({ text: 'one' })
    await is(chat, 'error')
    expect(chat.error.message).toBe('No model is chosen')
    void chat.sendMessage({ text: 'two' })
    expect((await run(0)).history).toEqual(['user: one', 'user: two'])
  })
})

describe('two messages of one id give an error that names it, and nothing is lost', () => {
  test('in the app’s history', async () => {
    const { chat, device, run, reload } = await chatted()
    device.setOnline(false)
    void chat.sendMessage({ text: 'waits' })
    const reloaded = await reload({ messages: [said('user', 'x', 'one'), said('assistant', 'x', 'A')] })
    expect([reloaded.status, reloaded.error.message]).toEqual([
      'error',
      expect.stringContaining("the id 'x'"),
    ])
    device.setOnline(true)
    expect((await run(2)).history).toEqual(['user: one', 'assistant: A', 'user: waits'])
  })

  test('in a new message', async () => {
    const { chat, is, nextHistory } = await chatted()
    void chat.sendMessage(said('user', chat.messages[0].id, 'again'))
    await is(chat, 'error')
    expect(chat.error.message).toContain('Two messages')
    expect(await nextHistory(chat)).toEqual([...TWO_TURNS, 'user: again', 'user: next'])
  })
})

test.each([
  [(transport, chat) => transport.connect(chat, { fetchedAt: new Date() }), 'fetchedAt must be'],
  [(transport, chat) => transport.connect(chat, { readAt: 1 }), "no option 'readAt'"],
  [(transport) => transport.connect({ resumeStream() {}, setMessages() {} }), 'connect takes a Chat'],
  [(transport) => transport.connect({ resumeStream() {} }), 'does not know the Chat of this version'],
  [(transport) => transport.connect(new Chat({ messages: [{ id: '1', content: 'Hi' }] })), 'and parts'],
  [(transport) => transport.forget(), 'chatId must be'],
])('mistake %# is named', async (mistake, words) => {
  const transport = createChatTransport(chatRig().outbox)
  await expect(async () => mistake(transport, new Chat({ transport }))).rejects.toThrow(words)
})
