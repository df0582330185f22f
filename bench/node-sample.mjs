/** One sample on Node, in a new process, as each of Chromium's has a new page. It prints its figure. */
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { createOutbox } from '../src/node/index.ts'
import { median } from './harness/statistics.mjs'
import { documentUrl } from './page/requests.mjs'
import { AUTHORIZATION, range, USER, writeAt } from './workload.mjs'

const { step, directory, baseUrl, count, entities } = JSON.parse(process.argv[2])
const writes = range(count).map((number) => writeAt(number, entities))

const realFetch = fetch
let isOnline = false
globalThis.fetch = (...given) => (isOnline ? realFetch(...given) : Promise.reject(new TypeError('Offline')))
// A browser has its network code loaded before a page runs. Node loads its own at the first request.
await realFetch(`${baseUrl}/page/holdpost`).then((response) => response.text())

async function openOutbox() {
  const headers = () => ({ Authorization: AUTHORIZATION })
  const options = { name: 'bench', user: USER, headers, endpoint: '/api/holdpost', baseUrl, directory }
  const outbox = createOutbox(options)
  await outbox.list()
  const submit = ({ id, body }) => outbox.submit({ entityId: id, method: 'PUT', url: documentUrl(id), body })
  return { outbox, submit }
}

async function medianMs(store) {
  const times = []
  for (const write of writes) {
    const start = performance.now()
    await store(write)
    times.push(performance.now() - start)
  }
  return median(times)
}

function demandStored(found) {
  if (found !== count) throw new Error(`${found} of the ${count} writes are stored.`)
}

const steps = {
  async raw() {
    mkdirSync(directory, { recursive: true })
    const database = new Sqlite(join(directory, 'raw.sqlite'))
    database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
      CREATE TABLE writes (id TEXT, body TEXT)`)
    const insert = database.prepare('INSERT INTO writes VALUES (?, ?)')
    const ms = await medianMs(({ id, body }) => insert.run(id, JSON.stringify(body)))
    demandStored(database.prepare('SELECT count(*) FROM writes').pluck().get())
    return ms
  },

  async submit() {
    const { outbox, submit } = await openOutbox()
    const ms = await medianMs(submit)
    demandStored((await outbox.list()).length)
    await outbox.close()
    return ms
  },

  async drain() {
    const { outbox, submit } = await openOutbox()
    await Promise.all(writes.map(submit))
    await outbox.flush()
    const drained = new Promise((resolve) =>
      outbox.subscribe(({ status }) => status.pending + status.sending || resolve()),
    )
    const start = performance.now()
    isOnline = true
    // What the `online` event does in a browser.
    await Promise.all([outbox.flush(), drained])
    const ms = performance.now() - start
    await outbox.close()
    return ms
  },
}

console.log(await steps[step]())
