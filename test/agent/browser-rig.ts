import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { createHoldpostServer } from 'holdpost/server'
import { createSqliteStore } from 'holdpost/server/sqlite'
import { Hono } from 'hono'
import { onTestFinished } from 'vitest'
import type { Chromium } from '../support/chromium.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { buildSite, serveSite } from '../support/serve.js'

const OPTIONS = `{ name: 'agent', user: null, backoff: { initialMs: 20, maxMs: 100 }, ...JSON.parse(new URLSearchParams(location.search).get('options')) }`

const site = await buildSite(
  {
    source: `
      import { createOutbox } from 'holdpost'
      import { replyOf } from 'holdpost/agent'
      Object.assign(window, {
        replyOf,
        outbox: createOutbox({ ...${OPTIONS}, covers: ['/api'] }),
        heard: { text: '' },
        /** Reads an answer into \`heard\`, as it comes. */
        listen(answer) {
          const write = (text) => { heard.text += text }
          answer
            .then(({ body }) => body.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write })))
            .then(() => 'done', (error) => error instanceof DOMException ? error.name : error.code ?? error.name)
            .then((end) => { heard.end = end })
        },
      })`,
  },
  {
    '/worker.js': {
      source: `
        import { registerOutbox } from 'holdpost/worker'
        registerOutbox({ ...${OPTIONS}, routes: ['/api/chat'] })
        addEventListener('activate', (event) => event.waitUntil(clients.claim()))`,
    },
  },
)

export const SERVERS = ['a plain server', 'Holdpost’s server']

/** A server whose `POST /api/chat` streams what the test says. Add other routes to `app`. */
export async function startStreamRig(browser: Chromium, kind = SERVERS[0]) {
  const answers = []
  const stream = () => {
    const answer = { isCancelled: false }
    answers.push(answer)
    const body = new ReadableStream({
      start(controller) {
        answer.say = (text) => controller.enqueue(new TextEncoder().encode(text))
        answer.end = () => controller.close()
        answer.say('.')
      },
      cancel() {
        answer.isCancelled = true
      },
    })
    return new Response(body, { headers: { 'content-type': 'text/event-stream' } })
  }
  const app = new Hono()
  const options = {}
  let connection: { destroy(): void }
  if (kind === SERVERS[0]) app.post('/api/chat', stream)
  else {
    const folder = await makeScratchFolder('streams')
    const store = createSqliteStore({ path: join(folder, 'app.db') })
    onTestFinished(() => store.close().then(() => removeFolder(folder)))
    const holdpost = createHoldpostServer({ store, user: () => 'anyone' })
    const ask = holdpost.wrap('POST /api/chat', () => ({ status: 201, json: { id: randomUUID() }, stream }))
    const endpoint = holdpost.endpoint((request) => app.fetch(request), { routes: app.routes })
    app.on(['GET', 'POST'], '/api/holdpost', (c) => endpoint(c.req.raw))
    app.post('/api/chat', (c) => ask(c.req.raw))
    options.endpoint = '/api/holdpost'
  }
  const server = await serveSite(site, (request, { outgoing }) => {
    if (request.method === 'POST') connection = outgoing
    return app.fetch(request)
  })
  const query = `?${new URLSearchParams({ options: JSON.stringify(options) })}`
  const tabs = []
  onTestFinished(() => Promise.allSettled(tabs.map((tab) => tab.close())).then(server.close))
  return {
    app,
    answers,
    cutConnection: () => connection.destroy(),
    async open({ withWorker = false } = {}) {
      const tab = await browser.open(`${server.url}/${query}`)
      tabs.push(tab)
      if (withWorker) {
        await tab.evaluate(
          (url) => navigator.serviceWorker.register(url).then(() => {}),
          `/worker.js${query}`,
        )
        await tab.waitForFunction(() => navigator.serviceWorker.controller, { polling: 20 })
      }
      return tab
    },
  }
}

export const heardIn = (tab) => () => tab.evaluate(() => heard)
