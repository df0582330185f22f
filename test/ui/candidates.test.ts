import { describe, expect, test } from 'vitest'
import { findCandidates } from '../../src/ui/review/candidates.js'
import { answer, cut, MINUTE, memoryRig, webPage } from '../outbox/memory-rig.js'

const SENT = { title: 'Pump', floor: 2 }
const OWN = { id: 7, ...SENT, createdAt: '2026-05-01T08:00:00Z', owner: 'ann' }
const OTHER = { id: 6, title: 'Valve', floor: 2 }

/** Every POST to /jobs loses its reply. `list` answers its GETs, with a Response or with JSON. */
function rigFor(list, options = {}) {
  const rig = memoryRig(options)
  rig.server.front = (request) => {
    if (request.url === '/sites') return Response.json({ id: 3 }, { status: 201 })
    if (request.method !== 'GET') return request.isWrite ? cut() : undefined
    const given = typeof list === 'function' ? list(request) : list
    return given instanceof Response ? given : Response.json(given)
  }
  async function create(body: unknown = SENT) {
    const id = rig.outbox.newId()
    const operationId = await rig.send('POST', '/jobs', body, { entityId: `job/${id}`, creates: id })
    await rig.elapse(MINUTE)
    return operationId
  }
  const idsFor = async (operationId) => (await findCandidates(rig.outbox, operationId)).map(({ id }) => id)
  return { ...rig, create, idsFor, found: async (body?) => idsFor(await create(body)) }
}

test.each([
  [[OTHER, OWN]],
  [{ count: 2, next: null, results: [OTHER, OWN] }],
  [{ data: [OTHER, OWN], included: [{ ...OWN, id: 1 }] }],
  [{ data: { items: [OTHER, OWN] } }],
  [{ _embedded: { jobs: [OTHER, OWN] } }],
  [{ total: 2, jobs: [OTHER, OWN] }],
  [{ data: [{ id: 7, type: 'job', attributes: SENT }] }],
  [[{ _id: 7, ...SENT }]],
])('finds the record in %j', async (list) => {
  expect(await rigFor(list).found()).toEqual([7])
})

test.each([
  ['trimmed text', { title: ' Pump\r\nroom ' }, { title: 'Pump\nroom' }, { title: 'Pump' }],
  ['a decimal', { price: 1.5 }, { price: '1.50' }, { price: '1.51' }],
  ['a code that only looks like a number', { code: '007' }, { code: '007' }, { code: '7' }],
  ['a time', { at: '2026-05-01T10:00+02:00' }, { at: '2026-05-01T08:00:00Z' }, { at: '2026-05-01T10:00Z' }],
  ['an expanded id', { site: 3 }, { site: { id: 3, name: 'A' } }, { site: { id: 4, name: 'A' } }],
  [
    'rows that gained ids',
    { parts: [{ n: 1 }] },
    { parts: [{ id: 9, n: 1 }] },
    { parts: [{ n: 1 }, { n: 2 }] },
  ],
  ['a field that the list leaves out', { ...SENT, notes: 'Long' }, SENT, { floor: 2 }],
  ['a blank that got a default', { ...SENT, state: '' }, { ...SENT, state: 'new' }, { state: '' }],
  ['false', { ...SENT, done: false }, { ...SENT, done: false }, { ...SENT, done: true }],
  ['a field of the server’s', { ...SENT, updatedAt: 1 }, { ...SENT, updatedAt: 2 }, { updatedAt: 1 }],
  ['a wrapped body', { job: SENT }, SENT, OTHER],
  ['a list of one row', [SENT], SENT, OTHER],
  ['a text body', 'Pump', SENT, OTHER],
  [
    'a form',
    new URLSearchParams('job[floor]=2&job[tags][]=a&job[done]=on'),
    { floor: 2, tags: ['a'], done: true },
    { floor: 2, tags: ['a'], done: false },
  ],
])('tells the record from its neighbour by %s', async (_, sent, own, other) => {
  const list = [
    { ...other, id: 6 },
    { ...own, id: 7 },
  ]
  expect(await rigFor(list).found(sent)).toEqual([7])
})

test('compares a multipart body by its fields, or else by its file’s name', async () => {
  const { found } = rigFor([
    { ...OTHER, photo: '/m/a.jpg' },
    { ...OWN, photo: '/m/boiler_x1.jpg' },
  ])
  const form = new FormData()
  form.set('photo', new File(['bytes'], 'boiler.jpg', { type: 'image/jpeg' }))
  expect(await found(form)).toEqual([7])
  form.set('title', 'Valve')
  expect(await found(form)).toEqual([6])
})

test('offers nothing where no record shows anything that was sent', async () => {
  const { found } = rigFor([{ id: 6 }, { id: 7 }])
  expect([await found(), await found({}), await found(new Uint8Array(3))]).toEqual([[], [], []])
})

test.each(['json', 'form'])('a local id in a %s body is compared as the server’s', async (format) => {
  const { outbox, send, found } = rigFor([
    { id: 6, site: 4 },
    { id: 7, site: 3 },
  ])
  const site = outbox.newId()
  await send('POST', '/sites', {}, { creates: site })
  expect(await found(format === 'json' ? { site } : new URLSearchParams({ site }))).toEqual([7])
})

test('of several alike, the one that another create made is left out', async () => {
  const { outbox, create, idsFor } = rigFor([OWN, { ...OWN, id: 8 }])
  const [first, second] = [await create(), await create()]
  expect(await idsFor(second)).toEqual([7, 8])
  await outbox.resolve(first, { arrived: true, id: 7 })
  expect(await idsFor(second)).toEqual([8])
})

test('the app’s idOf names the record', async () => {
  const list = { data: [{ ...OWN, name: 'JOB-7' }] }
  expect(await rigFor(list, { idOf: ({ json }) => json.data.name }).found()).toEqual(['JOB-7'])
  expect(await rigFor(list, { idOf: ({ json }) => json.made.name }).found()).toEqual([])
})

describe('a paged list', () => {
  const pageOf = ({ url }) => Number(url.split('page=')[1] ?? 1)

  test.each([
    ['next', (results, next) => ({ results, next })],
    ['links', (data, next) => ({ data, links: { next } })],
    [
      'Link',
      (rows, next) =>
        Response.json(rows, { headers: next ? { link: `</jobs>; rel="first", <${next}>; rel="next"` } : {} }),
    ],
  ])('is followed by %s, as the user and on its own origin', async (_, shape) => {
    const list = (request) => {
      const page = pageOf(request)
      return page < 3 ? shape([OTHER], `http://inner.invalid/jobs?page=${page + 1}`) : shape([OWN], null)
    }
    const { found, server } = rigFor(list, { headers: () => ({ authorization: 'Bearer ann' }) })
    expect(await found()).toEqual([7])
    const reads = server.requests.filter(({ method }) => method === 'GET')
    expect(reads.map(({ origin, headers }) => [origin, headers.authorization])).toEqual(
      Array(3).fill([server.requests[0].origin, 'Bearer ann']),
    )
  })

  test('is read for twenty pages, and then at its end', async () => {
    const { found, server } = rigFor((request) => ({
      data: [pageOf(request) === 900 ? OWN : OTHER],
      links: { next: `?page=${pageOf(request) + 1}`, last: '?page=900' },
    }))
    expect(await found()).toEqual([7])
    expect(server.requests.filter(({ method }) => method === 'GET')).toHaveLength(21)
  })
})

test.each([cut, () => answer(405), () => webPage(), () => Response.json({ errors: [OWN] }, { status: 500 })])(
  'a GET that gives no list is a failure, and not an empty list: %#',
  (list) => expect(rigFor(list).found()).rejects.toThrow(/no list|Failed to fetch/),
)
