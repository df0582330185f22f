import type { Outbox, OutboxOptions } from 'holdpost'
import transformer from 'superjson'
import { onTestFinished } from 'vitest'
import { deviceFor } from '../outbox/rig.js'
import { serve } from '../support/serve.js'
import { until } from '../support/until.js'
import { graphqlServer } from './graphql-server.js'
import { postgrestServer } from './postgrest-server.js'
import { createTables, type Tables } from './tables.js'
import { trpcServer } from './trpc-server.js'

export const servers = {
  urql: graphqlServer,
  apollo: graphqlServer,
  trpc: (tables: Tables) => trpcServer(tables, transformer),
  postgrest: postgrestServer,
}

type Server = (tables: Tables) => (request: Request) => Response | Promise<Response>

/** A memory device, and a real server on the loopback. Its app has no `covers`. */
export async function clientRig(serverFor: Server, options: Partial<OutboxOptions> = {}) {
  const tables = createTables()
  const { url: origin, close } = await serve(serverFor(tables))
  onTestFinished(close)
  const sent: { method: string; url: string; headers: Headers; body: string }[] = []
  const link = { alter: undefined as (response: Response) => Response }
  const send = async (request: Request) => {
    const { method, url, headers } = request
    if (method === 'HEAD' || method === 'GET') return fetch(request)
    sent.push({
      method,
      url: decodeURIComponent(url.slice(origin.length)),
      headers,
      body: await request.clone().text(),
    })
    const { alter = (response) => response } = link
    link.alter = undefined
    return alter(await fetch(request))
  }
  const device = deviceFor(send, { covers: undefined, ...options }, { baseUrl: origin })
  const outbox = device.open()
  return {
    tables,
    origin,
    sent,
    device,
    outbox,
    alterNextReply: (alter: typeof link.alter) => Object.assign(link, { alter }),
    loseNextReply() {
      link.alter = () => {
        throw new TypeError('Failed to fetch')
      }
    },
    /** Makes the calls offline, and gives the outbox of a page that was loaded afterwards, with no client. */
    async afterReload(count: number, call: () => PromiseLike<unknown>) {
      device.setOnline(false)
      call().then(undefined, () => {})
      await queued(outbox, count)
      await outbox.close()
      device.setOnline(true)
      const later = device.open()
      await later.flush()
      return later
    },
  }
}

export const queued = (outbox: Outbox, count: number) =>
  until(async () => (await outbox.list()).length === count)

/** The receipts' outcomes in order, and then the reviews. */
export async function fates(outbox: Outbox) {
  const receipts = (await outbox.receipts()).sort((a, b) => a.operationId.localeCompare(b.operationId))
  const waiting = (await outbox.list()).map(({ review }) =>
    review ? `review: ${review.reason}, ${review.cause}` : 'waiting',
  )
  return [...receipts.map(({ outcome }) => outcome), ...waiting]
}
