import { jsonSchema } from 'ai'
import { expect, onTestFinished, vi } from 'vitest'
import type { Chromium } from '../support/chromium.js'
import { type Site, serveSite } from '../support/serve.js'
import { modelServer } from './chat-rig.js'

/** The manual's component, with the SDK guide's tools. It uses nothing that the first release lacks. */
export const APP = {
  source: `
    import { Chat, useChat } from '@ai-sdk/react'
    import * as ai from 'ai'
    import { createOutbox } from 'holdpost'
    import { createChatTransport } from 'holdpost/ai-sdk'
    import { StrictMode, useEffect, useMemo } from 'react'
    import { createRoot } from 'react-dom/client'

    const outbox = createOutbox({ name: 'chat', user: null, backoff: { initialMs: 20, maxMs: 100 } })
    const transport = createChatTransport(outbox)
    Object.assign(window, { outbox, transport })

    function makeChat(messages) {
      const chat = new Chat({
        id: '1', transport, messages,
        sendAutomaticallyWhen: (options) =>
          ai.lastAssistantMessageIsCompleteWithToolCalls(options) || ai.lastAssistantMessageIsCompleteWithApprovalResponses(options),
        async onToolCall({ toolCall: { toolName, toolCallId } }) {
          if (toolName === 'place') chat.addToolOutput({ tool: 'place', toolCallId, output: await (await fetch('/place')).text() })
        },
      })
      return chat
    }

    function Assistant({ history }) {
      const chat = useMemo(() => makeChat(history), [history])
      useEffect(() => transport.connect(chat), [chat])
      const { messages, status, error, sendMessage, stop, regenerate, setMessages, addToolApprovalResponse } = useChat({ chat })
      const answer = ({ approval: { id } }, approved) => (
        <button id={approved ? 'approve' : 'deny'} onClick={() => addToolApprovalResponse({ id, approved })} />
      )
      return (
        <main>
          {messages.map(({ id, role, parts }) => (
            <p key={id}>
              {role}: {parts.map((part) => part.text ?? (part.toolCallId ? '<' + part.state + '>' : '')).join('')}
              {parts.map((part, at) => part.state === 'approval-requested' && <i key={at}>{answer(part, true)}{answer(part, false)}</i>)}
            </p>
          ))}
          <output>{status}{error && ': ' + error.message}</output>
          <form action={(form) => void sendMessage({ text: form.get('text') })}><input name="text" /><button id="send" /></form>
          <button id="stop" onClick={stop} />
          <button id="regenerate" onClick={() => regenerate()} />
          <button id="edit" onClick={() => sendMessage({ text: 'edited', messageId: messages[0].id })} />
          <button id="remove" onClick={() => setMessages((all) => all.slice(2))} />
        </main>
      )
    }

    fetch('/history').then((reply) => reply.json()).then((history) =>
      createRoot(document.getElementById('root')).render(<StrictMode><Assistant history={history} /></StrictMode>))`,
}

const inputSchema = jsonSchema({ type: 'object' })

export async function startChatRig(browser: Chromium, site: Site) {
  const pay = vi.fn(async () => 'paid')
  const place = vi.fn(async () => 'Hanoi')
  const state = { isDown: false, history: [], saved: [], resumable: undefined, resumes: false }
  const onFinish = ({ messages }) => Object.assign(state, { saved: messages })
  const { runs, answer } = modelServer(
    { generateMessageId: () => crypto.randomUUID(), onFinish },
    { pay: { inputSchema, needsApproval: true, execute: pay }, place: { inputSchema } },
  )
  const server = await serveSite(site, async (request, { outgoing }) => {
    const { pathname } = new URL(request.url)
    if (pathname === '/history') return Response.json(state.history)
    if (pathname === '/place') return new Response(await place())
    if (state.isDown) outgoing.destroy()
    else if (request.method === 'POST') {
      // The answer goes on when the caller hangs up, as with the SDK's resumable streams.
      const response = await answer(new Request(request.url, { method: 'POST', body: await request.text() }))
      state.resumable = response.clone()
      return response
    } else if (state.resumes && pathname === '/api/chat/1/stream') return state.resumable
    return new Response(null, { status: 404 })
  })
  const tabs = []
  const faults = []
  onTestFinished(async () => {
    await Promise.allSettled(tabs.map((tab) => tab.close())).then(server.close)
    expect(faults).toEqual([])
  })
  const poll = (tab, read) => expect.poll(() => tab.evaluate(read))
  const click = (tab, id: string) => tab.$eval(`#${id}`, (button) => button.click())
  const ready = (tab) => tab.waitForFunction(() => document.querySelector('main'), { polling: 20 })
  return {
    ...{ runs, state, pay, place, click },
    async open(path = '/') {
      const tab = await browser.open(server.url + path)
      tabs.push(tab)
      tab.on('pageerror', ({ message }) => faults.push(message))
      tab.on('console', (line) => /same key/.test(line.text()) && faults.push(line.text()))
      await ready(tab)
      return tab
    },
    reload: (tab, path = '/') => tab.goto(server.url + path).then(() => ready(tab)),
    async type(tab, text: string) {
      await tab.$eval(
        'input',
        (input, text) => Object.assign(input, { value: text }).form.requestSubmit(),
        text,
      )
      await poll(tab, () => document.querySelector('main').textContent).toContain(`user: ${text}`)
    },
    async goDown(tab) {
      state.isDown = true
      await tab.evaluate(() => dispatchEvent(new Event('offline')))
    },
    async run(index: number) {
      await expect.poll(() => runs.length).toBeGreaterThan(index)
      return runs[index]
    },
    shows: (tab, lines: string[]) =>
      poll(tab, () => [...document.querySelectorAll('p')].map(({ textContent }) => textContent)).toEqual(
        lines,
      ),
    is: (tab, status: string) =>
      poll(tab, () => document.querySelector('output').textContent).toContain(status),
    waitsFor: (tab) =>
      poll(tab, async () => (await outbox.list()).map(({ waitingFor }) => waitingFor?.cause)),
  }
}
