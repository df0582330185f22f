import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { serve } from '@hono/node-server'
import { Hono } from 'hono'
import { compress } from 'hono/compress'
import { createApp } from '../../examples/workbench/server/app.ts'
import { openSqlite } from '../../examples/workbench/server/sqlite.ts'
import { LATENCY_MS } from '../workload.mjs'
import { addChat } from './chat.mjs'
import { logArrivals, readArrivals, readJobWrites } from './documents.mjs'
import { addJobs } from './jobs.mjs'
import { Network } from './network.mjs'
import { addReplicache } from './replicache.mjs'
import { addRxdb } from './rxdb.mjs'

const PAGE_HEADERS = {
  // An isolated page gets a clock with steps of 5 µs, not 100.
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
  // No contender can reach another host, and the page reports any that tries.
  'Content-Security-Policy': "default-src 'self'",
}

/** As nginx has it. With Node's 5 s, a slow link would lose connections that are still in use. */
const KEEP_ALIVE_MS = 75_000

const usedPorts = new Set()

/** A port that was not used before is a new origin, with empty storage in the browser. */
async function listenOnNewPort(fetch) {
  for (;;) {
    const server = serve({
      fetch,
      hostname: '127.0.0.1',
      port: 0,
      serverOptions: { keepAliveTimeout: KEEP_ALIVE_MS },
    })
    await once(server, 'listening')
    const { port } = server.address()
    if (!usedPorts.has(port)) {
      usedPorts.add(port)
      return server
    }
    server.close()
  }
}

function answerError(error, c) {
  // A link that cuts a request off is no fault of the server.
  if (error.code !== 'ECONNRESET') console.error(error)
  return c.text(error.message, 500)
}

/** The contenders' pages, and the workbench's API on a new SQLite file. */
export async function openSite({ databasePath, scriptFolder }) {
  const database = openSqlite(databasePath)
  const workbench = createApp(database)
  const network = new Network()
  const site = new Hono()
  await logArrivals(database)

  site.use('/api/*', network.carry)
  // It leaves alone event streams, and answers that are already encoded.
  site.use('/api/*', compress())
  for (const app of [site, workbench]) app.onError(answerError)
  addChat(site)
  await addJobs(site, database)
  await addRxdb(site, database)
  await addReplicache(site, database)
  site.all('/api/*', (c) => workbench.fetch(c.req.raw))
  site.get('/page/:script{[a-z-]+}', (c) =>
    c.html(
      `<!doctype html><script type="module" src="/${c.req.param('script')}.js"></script>`,
      200,
      PAGE_HEADERS,
    ),
  )
  site.get('/:file{[a-z-]+\\.js}', async (c) =>
    c.body(await readFile(join(scriptFolder, c.req.param('file'))), 200, {
      ...PAGE_HEADERS,
      'Content-Type': 'text/javascript',
    }),
  )

  const server = await listenOnNewPort(site.fetch)
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    network,
    arrivals: () => readArrivals(database),
    jobWrites: () => readJobWrites(database),
    async close() {
      server.close()
      server.closeAllConnections()
      // Requests that are still waiting out the latency must not meet a closed database.
      network.setFault({ swallows: true })
      await sleep(2 * LATENCY_MS)
      await database.close()
    },
  }
}
