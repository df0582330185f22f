/** A read and a task's poll show whose they are, as a write does. */
import { readEntity } from 'holdpost'
import { expect, test } from 'vitest'
import { json, later, portsRig, status } from './ports-rig.js'

const NOTE = { entityId: 'note', url: '/api/notes/1' }
const wrongUser = () => json({ type: 'urn:holdpost:problem:wrong-user', detail: 'Bob is here.' }, 401)

/** An app with cookies, whose server checks the user under `/api`. */
function checking(options = {}) {
  const rig = portsRig({ endpoint: '/holdpost', user: 'ann', ...options })
  const server = { answer: (_request) => json({ text: 'hers' }) }
  rig.answer = (request) => {
    const probe = new URL(request.url).searchParams.get('probe')
    return probe ? json({ holdpost: 1, probe, routes: [], checksUser: ['/api'] }) : server.answer(request)
  }
  const named = () =>
    rig.requests
      .filter(({ url }) => !url.includes('probe='))
      .map(({ method, headers }) => `${method} ${headers['holdpost-user']}`)
  return { rig, server, named, ...rig.open() }
}

test('a read under the server’s check names its user, and one beside it does not leave', async () => {
  const { outbox, named } = checking()
  expect((await readEntity(outbox, NOTE)).value).toEqual({ text: 'hers' })
  const { error } = await readEntity(outbox, { entityId: 'old', url: '/legacy/1' })
  expect([named(), error.message]).toEqual([['GET ann'], expect.stringContaining('currentUser')])
})

test('a read that the server refuses as another user’s stops every tab, and says why', async () => {
  const { rig, server, outbox } = checking()
  const other = rig.open().outbox
  await rig.elapse()
  server.answer = wrongUser
  expect((await readEntity(outbox, NOTE)).value).toBeUndefined()
  await rig.elapse()
  expect([outbox.status, other.status]).toMatchObject([
    { needsSignIn: true, problem: 'Bob is here.' },
    { needsSignIn: true },
  ])
})

test('a read whose manifest does not come shows that the link is down', async () => {
  const { rig, outbox } = checking()
  rig.answer = () => Promise.reject(new TypeError('Failed to fetch'))
  expect((await readEntity(outbox, NOTE)).value).toBeUndefined()
  await rig.elapse()
  expect(outbox.status.link).toBe('offline')
})

test('a task’s poll and a conflict’s read name the user too', async () => {
  const { rig, server, send, named } = checking()
  server.answer = ({ method }) =>
    method === 'GET' ? json({ status: 'done' }) : status(method === 'PUT' ? 412 : 202, { location: '/api/j' })
  await send('POST', '/api/exports', {}, { task: true })
  await rig.elapse(5000)
  await send('PUT', NOTE.url, {}, { baseRevision: '"1"' })
  await rig.elapse()
  expect(named()).toEqual(['POST ann', 'GET ann', 'PUT ann', 'GET ann'])
})

test('a poll that is another user’s stops the outbox, and the task is followed again after resume()', async () => {
  const { rig, server, send, outbox } = checking()
  server.answer = ({ method }) => (method === 'GET' ? wrongUser() : status(202, { location: '/api/j' }))
  const id = await send('POST', '/api/exports', {}, { task: true })
  await rig.elapse(60_000)
  expect(outbox.status).toMatchObject({ needsSignIn: true, needsReview: 0 })
  server.answer = () => json({ status: 'done' })
  outbox.resume()
  await rig.elapse(60_000)
  expect([(await outbox.receipt(id)).outcome, rig.writes().length]).toEqual(['committed', 1])
})

test('a read that is cut short by a close says nothing of the link', async () => {
  const { rig, server, outbox } = checking()
  server.answer = () => later().promise
  const reading = readEntity(outbox, NOTE).catch(() => {})
  await rig.elapse()
  await Promise.all([outbox.close(), reading])
  expect(outbox.status.link).toBe('online')
})

test('a tab that missed another user’s opening learns of it from the store, and may overrule it', async () => {
  const { rig, outbox, send, named } = checking()
  await rig.elapse()
  rig.losesMessages = true
  rig.open({ user: 'bob' })
  await rig.elapse()
  await send('PUT', NOTE.url, {})
  await rig.elapse()
  expect([named(), outbox.status.needsSignIn]).toEqual([[], true])
  outbox.resume()
  await rig.elapse()
  expect([named(), outbox.status.needsSignIn]).toEqual([['PUT ann'], false])
})
