import {
  jsonSchema,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
} from 'ai'
import { describe, expect, test, vi } from 'vitest'
import { chatOn, linesOf, said } from './chat-rig.js'
import { chatRig } from './transport-rig.js'

const inputSchema = jsonSchema({ type: 'object' })
const sendAutomaticallyWhen = (options) =>
  lastAssistantMessageIsCompleteWithApprovalResponses(options) ||
  lastAssistantMessageIsCompleteWithToolCalls(options)

/** The server runs `pay` and `book` once they are approved. The page runs `place`. */
function toolRig() {
  const pay = vi.fn(async () => 'paid')
  const place = vi.fn(async () => 'Hanoi')
  const approved = { inputSchema, needsApproval: true, execute: pay }
  const rig = chatRig({}, { pay: approved, book: approved, place: { inputSchema } })
  function open(init = {}) {
    const outbox = rig.device.open()
    const chat = chatOn(outbox, {
      ...{ sendAutomaticallyWhen, ...init },
      onToolCall({ toolCall: { toolName, toolCallId } }) {
        if (toolName === 'place')
          void place().then((output) => chat.addToolOutput({ tool: 'place', toolCallId, output }))
      },
    })
    return Object.assign(chat, { outbox })
  }
  async function ask(texts: string[], ...tools: string[]) {
    await rig.outbox.close()
    const chat = open()
    rig.device.setOnline(false)
    for (const text of texts) void chat.sendMessage({ text })
    await rig.holds(chat.outbox, texts.length)
    rig.device.setOnline(true)
    ;(await rig.run(0)).callTool(...tools)
    await rig.eventually(() => expect(linesOf(chat.messages)[1]).toMatch(/assistant: </))
    await rig.device.clock.advance(500)
    return chat
  }
  return { ...rig, pay, place, open, ask }
}

function answer(chat, approved: boolean, at = 0) {
  const { id } = chat.messages[1].parts.filter(({ approval }) => approval)[at].approval
  void chat.addToolApprovalResponse({ id, approved })
}

const PAID = ['user: one', 'assistant: <output-available>A']

test('an approval that was given offline is not asked again after a reload with the server’s history', async () => {
  const { ask, open, device, holds, shows, run, pay } = toolRig()
  const chat = await ask(['one'], 'pay')
  const messages = structuredClone(chat.messages)
  device.setOnline(false)
  answer(chat, true)
  await holds(chat.outbox, 1)
  await chat.outbox.close()
  const reloaded = open({ messages })
  await shows(reloaded, ['user: one', 'assistant: <approval-responded>'])
  answer(reloaded, false)
  device.setOnline(true)
  ;(await run(1)).end('A')
  await shows(reloaded, PAID)
  await shows(open({ messages }), PAID)
  expect(pay).toHaveBeenCalledOnce()
})

test('an approval that waits does not run a tool that another device has run', async () => {
  const { ask, open, device, holds, shows, pay } = toolRig()
  const chat = await ask(['one'], 'pay')
  device.setOnline(false)
  answer(chat, true)
  await holds(chat.outbox, 1)
  await chat.outbox.close()
  const messages = structuredClone(chat.messages)
  Object.assign(messages[1].parts.at(-1), { state: 'output-available', output: 'paid' })
  const reloaded = open({ messages })
  await holds(reloaded.outbox, 0)
  await shows(reloaded, ['user: one', 'assistant: <output-available>'])
  expect(pay).not.toHaveBeenCalled()
})

test.each([
  [false, 'output-denied'],
  [true, 'output-error'],
])(
  'a request that was answered %s is not asked again when a history brings its removed message back',
  async (approved, state) => {
    const { ask, open, device, shows, run, is } = toolRig()
    const chat = await ask(['one'], 'pay')
    const messages = structuredClone(chat.messages)
    answer(chat, approved)
    ;(await run(1)).end('A')
    await is(chat, 'ready')
    chat.messages = []
    await device.clock.advance(100)
    const reloaded = open({ messages })
    await shows(reloaded, ['user: one', `assistant: <${state}>`])
    void reloaded.sendMessage({ text: 'two' })
    await run(2)
  },
)

test('a message does not wait for a page’s tool that only the history has called', async () => {
  const { open, device, holds, run, place } = toolRig()
  device.setOnline(false)
  const chat = open()
  void chat.sendMessage({ text: 'two' })
  await holds(chat.outbox, 1)
  const call = { type: 'tool-place', toolCallId: 'elsewhere', state: 'input-available', input: {} }
  open({ messages: [said('user', 'one'), { id: 'answer', role: 'assistant', parts: [call] }] })
  await device.clock.advance(100)
  device.setOnline(true)
  expect((await run(0)).history).toEqual([
    'user: one',
    'assistant: <tool-call>',
    'tool: <tool-result>',
    'user: two',
  ])
  expect(place).not.toHaveBeenCalled()
})

test('a reload while an approved tool runs gives an error, and the chat goes on', async () => {
  const { ask, open, eventually, is, run, pay } = toolRig()
  pay.mockReturnValue(new Promise(() => {}))
  const chat = await ask(['one'], 'pay')
  answer(chat, true)
  await eventually(() => expect([pay.mock.calls.length, chat.outbox.status.sending]).toEqual([1, 0]))
  await chat.outbox.close()
  const reloaded = open()
  await is(reloaded, 'error')
  expect(reloaded.messages[1].parts.at(-1).errorText).toContain('may have taken effect')
  void reloaded.sendMessage({ text: 'two' })
  expect((await run(1)).history.at(-1)).toBe('user: two')
  expect(pay).toHaveBeenCalledOnce()
})

describe('a message that was typed before a request for approval showed', () => {
  test.each([
    [true, 'output-available'],
    [false, 'output-denied'],
  ])('waits and says so, and follows the answer to %s', async (approved, state) => {
    const { ask, device, run, runs, shows, pay } = toolRig()
    const chat = await ask(['one', 'two'], 'pay')
    await device.clock.advance(600_000)
    expect([runs.length, await chat.outbox.list()]).toMatchObject([
      1,
      [{ waitingFor: { cause: 'tool' }, stuck: false }],
    ])
    answer(chat, approved)
    ;(await run(1)).end('A')
    ;(await run(2)).end('B')
    await shows(chat, ['user: one', `assistant: <${state}>A`, 'user: two', 'assistant: B'])
    expect(pay).toHaveBeenCalledTimes(+approved)
  })

  test('is taken back by Stop, which denies the request', async () => {
    const { ask, holds, runs } = toolRig()
    const chat = await ask(['one', 'two'], 'pay')
    await chat.stop()
    await holds(chat.outbox, 0)
    expect([linesOf(chat.messages), runs.length]).toEqual([
      ['user: one', 'assistant: <output-denied>', 'user: two'],
      1,
    ])
  })
})

test.each([
  ['Stop', (chat) => chat.stop(), []],
  ['a new message', (chat) => void chat.sendMessage({ text: 'two' }), ['user: two']],
])('%s denies a request that shows, in every tab', async (_, deny, added) => {
  const { ask, open, device, shows, pay } = toolRig()
  const chat = await ask(['one'], 'pay')
  const other = open()
  await shows(other, ['user: one', 'assistant: <approval-requested>'])
  deny(chat)
  await device.clock.advance(0)
  answer(other, true)
  await device.clock.advance(1000)
  for (const tab of [chat, other])
    expect(linesOf(tab.messages).slice(0, 3)).toEqual(['user: one', 'assistant: <output-denied>', ...added])
  expect(pay).not.toHaveBeenCalled()
})

describe('in two tabs', () => {
  test.each([true, false])('the first answer, %s, wins', async (approved) => {
    const { ask, open, run, runs, shows, pay } = toolRig()
    const chat = await ask(['one'], 'pay')
    const other = open()
    await shows(other, linesOf(chat.messages))
    answer(other, approved)
    answer(chat, !approved)
    ;(await run(1)).end('A')
    for (const tab of [chat, other])
      await shows(tab, ['user: one', `assistant: <output-${approved ? 'available' : 'denied'}>A`])
    expect([pay.mock.calls.length, runs.length]).toEqual([+approved, 2])
  })

  test('an answer goes on when each has approved one of its calls', async () => {
    const { ask, open, run, shows } = toolRig()
    const chat = await ask(['one'], 'pay', 'book')
    const other = open()
    await shows(other, linesOf(chat.messages))
    answer(chat, true, 0)
    answer(other, true, 1)
    ;(await run(1)).end('A')
    await shows(chat, ['user: one', 'assistant: <output-available><output-available>A'])
  })

  test('the page’s tool runs once, though the second opened while the message waited', async () => {
    const { open, device, holds, run, shows, place } = toolRig()
    device.setOnline(false)
    const chat = open()
    void chat.sendMessage({ text: 'one' })
    await holds(chat.outbox, 1)
    const other = open()
    await shows(other, ['user: one'])
    device.setOnline(true)
    ;(await run(0)).callTool('place')
    ;(await run(1)).end('A')
    for (const tab of [chat, other]) await shows(tab, PAID)
    expect(place).toHaveBeenCalledOnce()
  })

  test('a call whose tab dies ends in an error, is not run again, and holds nothing', async () => {
    const { ask, open, run, shows, place } = toolRig()
    place.mockReturnValue(new Promise(() => {}))
    const chat = await ask(['one', 'two'], 'place')
    const other = open()
    await shows(other, ['user: one', 'assistant: <input-available>', 'user: two'])
    await chat.outbox.close()
    ;(await run(1)).end('B')
    await shows(other, ['user: one', 'assistant: <output-error>', 'user: two', 'assistant: B'])
    expect(place).toHaveBeenCalledOnce()
  })
})

test('a tool that was called while no page showed the chat runs when it opens', async () => {
  const { open, outbox, device, holds, run, shows, place } = toolRig()
  device.setOnline(false)
  const chat = open()
  void chat.sendMessage({ text: 'one' })
  await holds(outbox, 1)
  await chat.outbox.close()
  device.setOnline(true)
  ;(await run(0)).callTool('place')
  await device.clock.advance(5000)
  const reopened = open()
  ;(await run(1)).end('A')
  await shows(reopened, PAID)
  expect(place).toHaveBeenCalledOnce()
})

test('the result of a tool that Stop has overtaken still shows', async () => {
  const { ask, shows, place } = toolRig()
  let finish: (output: string) => void
  place.mockReturnValue(
    new Promise((resolve) => {
      finish = resolve
    }),
  )
  const chat = await ask(['one'], 'place')
  await chat.stop()
  await shows(chat, ['user: one', 'assistant: <output-error>'])
  finish('Hanoi')
  await shows(chat, ['user: one', 'assistant: <output-available>'])
})
