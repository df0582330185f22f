import type { OutboxOptions } from 'holdpost'
import { onTestFinished } from 'vitest'
import { answer, type Front, memoryRig } from '../outbox/memory-rig.js'

export const idOf = ({ id }) => id
export const ids = ({ rows }) => rows.map(({ id }) => (id.startsWith('local-') ? 'new' : Number(id)))

const PAGE_SIZE = 2

/** The jobs that `query` selects, two to a page. */
export const jobs = (query = '', rest = {}) => ({
  prefix: 'job/',
  url: `/jobs${query}`,
  idOf,
  itemsOf: (json) => json.results,
  nextOf: ({ json }) => json.next,
  ...rest,
})
export const job = (id, query = '') => ({ entityId: `job/${id}`, url: `/jobs/${id}${query}` })
export const write = (method: string, id, body?, rest = {}) => ({ ...job(id), method, body, ...rest })

/** Listens, and keeps each snapshot. */
export function watch(live) {
  const seen = []
  const stop = live.subscribe(() => seen.push(live.get()))
  onTestFinished(stop)
  return { ...live, seen, stop }
}

/** An API with pages, a filter and summaries. Its odd jobs are Ann's, and its even ones Bob's. */
export function jobsRig(options: Partial<OutboxOptions> = {}, count = 5) {
  const rig = memoryRig(options)
  const table = new Map()
  const set = (id: number, fields) => {
    const { version = 0, ...old } = table.get(id) ?? {}
    table.set(id, { ...old, ...fields, id, version: version + 1 })
  }
  for (let id = 1; id <= count; id++)
    set(id, { title: `Job ${id}`, who: id % 2 ? 'ann' : 'bob', text: 'Long' })

  function list({ searchParams }: URL) {
    const [who, page] = [searchParams.get('who'), Number(searchParams.get('page') ?? 1)]
    const found = [...table.values()].filter((one) => !who || one.who === who).sort((a, b) => a.id - b.id)
    const results = found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map(({ text, ...row }) => row)
    if (page > 1 && !results.length) return answer(404)
    searchParams.set('page', `${page + 1}`)
    const next = page * PAGE_SIZE < found.length ? `http://localhost/jobs?${searchParams}` : null
    return Response.json({ count: found.length, next, results })
  }

  function serve({ method, url: path, body, headers }) {
    const url = new URL(path, 'http://localhost')
    const [, kind, name] = url.pathname.split('/')
    if (kind !== 'jobs' || method === 'HEAD') return
    if (method === 'GET' && !name) return list(url)
    const id = name ? Number(name) : Math.max(0, ...table.keys()) + 1
    if (name && !table.has(id)) return answer(404)
    if (headers['if-match'] && headers['if-match'] !== `"${table.get(id).version}"`) return answer(412)
    if (method === 'DELETE') return table.delete(id) && answer(204)
    if (method === 'PUT') table.set(id, { version: table.get(id).version })
    if (method !== 'GET') set(id, JSON.parse(body))
    const found = table.get(id)
    const field = url.searchParams.get('fields')
    return Response.json(field ? { [field]: found[field] } : found, {
      headers: { etag: `"${found.version}"` },
    })
  }

  /** `front` stands before the API, which answers if that gives nothing. */
  const api = { table, set, serve, front: (() => undefined) as Front }
  rig.server.front = async (request, pass) => (await api.front(request, pass)) ?? serve(request)
  let told = 0
  return {
    ...rig,
    api,
    /** The URLs that were read since the last call. */
    newReads() {
      const reads = rig.server.requests.filter(({ method }) => method === 'GET').map(({ url }) => url)
      const from = told
      told = reads.length
      return reads.slice(from)
    },
    /** Commits a write, and lets a replica's lag pass. */
    async commit(submission) {
      const { operationId } = await rig.outbox.submit(submission)
      await rig.elapse(6000)
      return rig.outbox.settled(operationId)
    },
  }
}
