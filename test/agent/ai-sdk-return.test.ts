import { lastAssistantMessageIsCompleteWithToolCalls, tool } from 'ai'
import { createChatTransport } from 'holdpost/ai-sdk'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { chatOn, linesOf, said } from './chat-rig.js'
import { chatRig } from './transport-rig.js'

const HISTORY = [said('user', 'one'), said('assistant', 'A')]

test.each([
  ['regenerate', (chat) => chat.regenerate(), 'one'],
  ['an edit', (chat) => chat.sendMessage({ text: 'edited', messageId: 'one' }), 'edited'],
])('%s that left while no page showed the chat hides nothing that was said since', async (_, ask, text) => {
  const { outbox, device, holds, run } = chatRig({ generateMessageId: () => 'B' })
  device.setOnline(false)
  void ask(chatOn(outbox, { messages: HISTORY }))
  await holds(outbox, 1)
  await outbox.close()
  const next = device.open()
  createChatTransport(next)
  device.setOnline(true)
  ;(await run(0)).end('B')
  await device.clock.advance(60_000)

  const messages = [
    said('user', 'one', text),
    said('assistant', 'B'),
    said('user', 'laptop'),
    said('assistant', 'C'),
  ]
  const chat = chatOn(next, { messages })
  await device.clock.advance(1000)
  void chat.sendMessage({ text: 'next' })
  expect((await run(1)).history).toEqual([...linesOf(messages), 'user: next'])
})

test('an edit that is being answered stays cut off from what it has replaced, through two histories', async () => {
  const { outbox, device, run, shows } = chatRig({ generateMessageId: () => 'C' })
  const messages = [...HISTORY, said('user', 'two'), said('assistant', 'B')]
  void chatOn(outbox, { messages }).sendMessage({ text: 'edited', messageId: 'one' })
  ;(await run(0)).say('C')
  for (let opened = 0; opened < 2; opened++) {
    await device.clock.advance(1000)
    await shows(chatOn(device.open(), { messages }), ['user: edited', 'assistant: C'])
  }
})

test('an answer goes on after a page’s tool as in the SDK: once, with the message’s body, and with its status', async () => {
  const { outbox, device, run, link } = chatRig({}, { where: tool({ inputSchema: z.object({}) }) })
  const aborts = []
  const chat = chatOn(outbox, {
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls,
    onToolCall({ toolCall }) {
      void chat.addToolOutput({ tool: 'where', toolCallId: toolCall.toolCallId, output: 'Oslo' })
    },
    onFinish: ({ isAbort }) => aborts.push(isAbort),
  })
  void chat.sendMessage({ text: 'one' }, { body: { model: 'large' } })
  ;(await run(0)).callTool('where')
  const second = await run(1)
  await device.clock.advance(1000)
  const { status } = chat
  second.end('B')
  await device.clock.advance(1000)
  expect({ status, aborts, models: link.bodies.map((body) => JSON.parse(body).model) }).toEqual({
    status: expect.stringMatching(/submitted|streaming/),
    aborts: [false, false],
    models: ['large', 'large'],
  })
})
