import { expect, test } from 'vitest'
import { deviceFor, reviewOf } from '../outbox/rig.js'

const accepted = () =>
  new Response(null, { status: 202, headers: { location: '/jobs/9', 'retry-after': '30' } })
const search = { entityId: 'search', method: 'POST', url: '/searches', body: {}, task: true }

function taskRig(options = {}, start = accepted) {
  const rig = { requests: [], job: () => Response.json({ id: 9, status: 'running' }) }
  const device = deviceFor(({ method, url }) => {
    const { pathname } = new URL(url)
    if (method !== 'HEAD') rig.requests.push(`${method} ${pathname}`)
    if (method === 'POST' && pathname === '/searches') return start()
    return pathname === '/jobs/9' ? rig.job() : Response.json({})
  }, options)
  const posts = () => rig.requests.filter((request) => request.startsWith('POST'))
  return Object.assign(rig, { device, outbox: device.open(), posts })
}

test('a 202 is followed to its end across a reload, with Retry-After and backoff, and its dependant waits', async () => {
  const rig = taskRig()
  const { operationId } = await rig.outbox.submit(search)
  await rig.outbox.submit({ entityId: 'next', method: 'POST', url: '/next', dependsOn: operationId })
  await rig.device.clock.advance(29_000)
  expect(rig.requests).toEqual(['POST /searches'])
  await rig.outbox.close()
  const outbox = rig.device.open()
  await rig.device.clock.advance(600_000)
  expect(rig.requests.length).toBeGreaterThan(10)
  expect(rig.requests.length).toBeLessThan(20)
  expect((await outbox.list())[0]).toMatchObject({
    status: 'pending',
    stuck: false,
    waitingFor: { cause: 'task' },
  })
  rig.job = () => Response.json({ status: 'succeeded', hits: 3 })
  await rig.device.clock.advance(60_000)
  expect(await outbox.settled(operationId)).toMatchObject({
    outcome: 'committed',
    response: { json: { hits: 3 } },
  })
  expect(rig.posts()).toEqual(['POST /searches', 'POST /next'])
})

test.each([
  [
    'fails',
    () => Response.json({ status: 'failed', error: 'No index' }),
    { reason: 'rejected', cause: 'task_failed', explanation: 'No index' },
  ],
  [
    'is forgotten',
    () => new Response(null, { status: 404 }),
    { reason: 'outcome_unknown', cause: 'forgotten' },
  ],
])('a task that %s goes to review, and its dependant is not sent', async (_, job, review) => {
  const rig = Object.assign(taskRig(), { job })
  const { operationId } = await rig.outbox.submit(search)
  await rig.outbox.submit({ entityId: 'next', method: 'POST', url: '/next', dependsOn: operationId })
  await rig.device.clock.advance(60_000)
  expect((await reviewOf(rig.outbox)).review).toMatchObject(review)
  expect(rig.posts()).toEqual(['POST /searches'])
})

async function fateAfter(answer, durationMs = 60_000) {
  const rig = Object.assign(taskRig(), {
    job: () => (answer instanceof Response ? answer.clone() : Response.json(answer)),
  })
  const { operationId } = await rig.outbox.submit(search)
  await rig.outbox.submit({ entityId: 'next', method: 'POST', url: '/next', dependsOn: operationId })
  await rig.device.clock.advance(durationMs)
  const [task] = await rig.outbox.list({ operationId })
  return { rig, task, operationId, isNextSent: rig.posts().includes('POST /next') }
}

test.each([
  { status: 'COMPLETED', error: null },
  { state: 'SUCCESS', status: 200, errors: [] },
  { status: 'succeeded', error: {}, errorMessage: '', data: { hits: 3 } },
  { done: true, response: {} },
])('%j is done', async (answer) => {
  expect(await fateAfter(answer)).toMatchObject({ task: undefined, isNextSent: true })
})

test.each([
  { data: { status: 'running' } },
  { status: 'completed', error: 'Row 7 has no date' },
  { status: 'completed', errors: [{ row: 7 }] },
  { state: 'done', error_message: 'No index' },
  { status: 'success', data: { state: 'running' } },
  { status: 'success', done: false },
  { error: 'Not ready' },
  { progress: 40 },
  [],
  new Response('running'),
  new Response(null, { status: 204 }),
])('answer %# is not done, and its review names taskState', async (answer) => {
  const { task, isNextSent } = await fateAfter(answer)
  const explanation = expect.stringContaining('taskState')
  expect(task.review).toMatchObject({ reason: 'outcome_unknown', cause: 'task_unclear', explanation })
  expect(isNextSent).toBe(false)
})

test.each([
  { done: true, error: { message: 'No index' } },
  Response.json({ state: 'failed' }, { status: 202 }),
])('answer %# has failed', async (answer) => {
  expect((await fateAfter(answer)).task.review).toMatchObject({ cause: 'task_failed' })
})

test.each([{ status: 'IN_PROGRESS' }, { status: 'running', error: 'Trying again' }, { done: false }])(
  '%j is running, however long',
  async (answer) => {
    const { task } = await fateAfter(answer, 600_000)
    expect(task).toMatchObject({ stuck: false, review: undefined, waitingFor: { cause: 'task' } })
  },
)

test('an unknown word shows as stuck, and the task is still followed to its end', async () => {
  const { rig, task, operationId, isNextSent } = await fateAfter({ status: 'timed_out' }, 600_000)
  expect([task.stuck, task.lastError, isNextSent]).toEqual([
    true,
    expect.stringMatching(/taskState.*timed_out/),
    false,
  ])
  rig.job = () => Response.json({ status: 'done' })
  await rig.device.clock.advance(60_000)
  expect((await rig.outbox.receipt(operationId)).outcome).toBe('committed')
})

const acceptedAt = (location) => () => new Response(null, { status: 202, headers: { location } })

test.each([
  'http://app.test/jobs/9',
  'https://10.0.0.7:3000/jobs/9',
  'https://ann:pw@app.test/jobs/9',
  'ftp://app.test/jobs/9',
  'https://',
])('the Location %s cannot work, and a review names it', async (location) => {
  const outbox = deviceFor(acceptedAt(location), {}, { baseUrl: 'https://app.test/' }).open()
  await outbox.submit(search)
  expect((await reviewOf(outbox)).review).toMatchObject({
    reason: 'outcome_unknown',
    cause: 'unusable_url',
    explanation: expect.stringContaining(location),
  })
})

test('a Location on a listed origin is followed', async () => {
  const rig = taskRig({ origins: ['https://jobs.test'] }, acceptedAt('https://jobs.test/jobs/9'))
  rig.job = () => Response.json({ status: 'done' })
  const { operationId } = await rig.outbox.submit(search)
  await rig.device.clock.advance(60_000)
  expect((await rig.outbox.receipt(operationId)).outcome).toBe('committed')
})

test('a task with no Location goes to a review that names it', async () => {
  const { outbox } = taskRig({}, () => new Response(null, { status: 202 }))
  await outbox.submit(search)
  expect((await reviewOf(outbox)).review).toMatchObject({
    reason: 'outcome_unknown',
    cause: 'no_task_location',
  })
})

test('polls that fail never send the write again, and show as stuck', async () => {
  const rig = Object.assign(taskRig({ safeToRepeat: true }), {
    job: () => new Response(null, { status: 500 }),
  })
  await rig.outbox.submit(search)
  await rig.device.clock.advance(600_000)
  expect([rig.posts(), rig.outbox.status.stuck]).toEqual([['POST /searches'], 1])
})

test.each([
  ['done', 'committed', undefined],
  ['finished', undefined, expect.stringContaining('taskState')],
])('taskState giving %s ends as %s', async (state, outcome, problem) => {
  const { outbox, device } = taskRig({ taskState: async () => state })
  const { operationId } = await outbox.submit({ ...search, creates: outbox.newId() })
  await device.clock.advance(60_000)
  const receipt = await outbox.receipt(operationId)
  // The id at the task's URL is the job's.
  expect([receipt?.outcome, receipt?.createdId, outbox.status.problem]).toEqual([outcome, undefined, problem])
})

test('a running task cannot be cancelled for certain', async () => {
  const { outbox } = taskRig()
  const { operationId } = await outbox.submit(search)
  await outbox.flush()
  expect(await outbox.cancel(operationId)).toBe('unknown')
  expect((await reviewOf(outbox)).review.cause).toBe('cancel_unconfirmed')
})
