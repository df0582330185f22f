import { createHoldpostServer } from 'holdpost/server'
import { Hono } from 'hono'
import { userOf } from '../../examples/workbench/server/sign-in.ts'
import { JOBS_ENDPOINT } from '../field-day.mjs'
import { JOB_WRITES } from './documents.mjs'

const INSERT = 'INSERT INTO job_writes (number, job, content) VALUES (?, ?, ?)'

async function readText(request) {
  const { number, text } = await request.json()
  return { number, content: text, shown: { number, text } }
}

async function readPhoto(request) {
  const number = Number(new URL(request.url).searchParams.get('number'))
  return { number, content: Buffer.from(await request.arrayBuffer()) }
}

/** The field day's routes on a Holdpost server. Each write is a row, whose id is that of what it creates. */
export async function addJobs(site, database) {
  await database.read(JOB_WRITES)
  const app = new Hono()
  const holdpost = createHoldpostServer({ store: database.store, user: userOf })
  const endpoint = holdpost.endpoint((request) => app.fetch(request), { routes: app.routes })
  app.on(['GET', 'POST'], JOBS_ENDPOINT, (c) => endpoint(c.req.raw))
  for (const [pattern, read] of Object.entries({
    'POST /api/jobs': readText,
    'PATCH /api/jobs/:job': readText,
    'POST /api/jobs/:job/lines': readText,
    'POST /api/jobs/:job/photos': readPhoto,
  })) {
    const [method, path] = pattern.split(' ')
    const handler = async (request, { tx, params }) => {
      const { number, content, shown } = await read(request)
      const { lastInsertRowid: id } = tx.prepare(INSERT).run(number, params.job ?? null, content)
      return { status: method === 'POST' ? 201 : 200, json: { id, ...shown } }
    }
    const wrapped = holdpost.wrap(pattern, handler, { batch: read === readText })
    app.on(method, path, (c) => wrapped(c.req.raw))
  }
  site.route('/', app)
}
