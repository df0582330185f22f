import { randomUUID } from 'node:crypto'
import { onTestFinished } from 'vitest'
import type { Tab } from '../support/browser.js'
import { buildSite, serveSite } from '../support/serve.js'
import { bundleReleased, FORMAT_2_COMMIT } from './released.js'

const APP = new URL('app.ts', import.meta.url)
const WORKER = {
  source: `
    import { registerOutbox } from 'holdpost/worker'
    const name = new URLSearchParams(location.search).get('name')
    registerOutbox({ name, routes: ['/api'], currentUser: () => 'ann', fetchWaitMs: 0 })
    addEventListener('install', () => skipWaiting())
    addEventListener('activate', (event) => event.waitUntil(clients.claim()))`,
}

const today = await buildSite(APP, { '/worker.js': WORKER })
const site = {
  ...today,
  ...(await bundleReleased({ '/released.js': APP, '/released-worker.js': WORKER })),
  ...(await bundleReleased({ '/format-2.js': APP }, FORMAT_2_COMMIT)),
  '/format-2': today['/'].replace('/page.js', '/format-2.js'),
  '/released': today['/'].replace('/page.js', '/released.js'),
}

export interface Write {
  method: string
  path: string
  headers: Record<string, string>
  bytes: Buffer
  /** The `Idempotency-Key`, without quotes. */
  key?: string
}

export const never = () => new Promise<never>(() => {})
export const accept = () => Response.json({ id: 8 }, { headers: { etag: '"9"' } })

/** For one test: an origin that serves both versions of the page, and notes every write to it. */
export async function startRig<Opened extends Tab>(browser: { open(url: string): Promise<Opened> }) {
  const name = randomUUID()
  const tabs: Tab[] = []
  const server = await serveSite(site, async (request, { outgoing }) => {
    if (rig.down) {
      outgoing.destroy()
      return never()
    }
    const { method, url } = request
    if (method === 'GET' || method === 'HEAD') return rig.read(request)
    const headers = Object.fromEntries(request.headers)
    const bytes = Buffer.from(await request.arrayBuffer())
    const key = headers['idempotency-key']?.replaceAll('"', '')
    const write = { method, path: new URL(url).pathname, headers, bytes, key }
    rig.writes.push(write)
    return rig.answer(write, new Request(url, { method, headers, body: bytes }))
  })
  async function open(path: string) {
    const tab = await browser.open(`${server.url}${path}?name=${name}`)
    tabs.push(tab)
    return tab
  }
  const rig = {
    name,
    url: server.url,
    /** Drops every connection but those for the pages. */
    down: false,
    writes: [] as Write[],
    writesTo: (path: string) => rig.writes.filter((write) => write.path === path),
    answer: accept as (write: Write, request: Request) => Response | Promise<Response>,
    read: (_request: Request): Response | Promise<Response> => new Response(null, { status: 404 }),
    openReleased: () => open('/released'),
    openFormat2: () => open('/format-2'),
    openToday: () => open('/'),
  }
  onTestFinished(async () => {
    // The test may have closed a tab, or killed its browser.
    for (const tab of tabs) await tab.close().catch(() => {})
    await server.close()
  })
  return rig
}

export type Rig = Awaited<ReturnType<typeof startRig>>

export const statusOf = (tab: Tab) => tab.evaluate(() => outbox.status)

export const outcomesOf = (tab: Tab, ids: string[]) =>
  tab.evaluate((ids) => Promise.all(ids.map(async (id) => (await outbox.settled(id)).outcome)), ids)

export const reviewOf = (tab: Tab, operationId: string) =>
  tab.evaluate(async (operationId) => (await outbox.list({ operationId }))[0]?.review, operationId)
