import { describe, expect, test } from 'vitest'
import { answer, memoryRig } from '../memory-rig.js'

const json = (value: unknown) => ({
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify(value),
})

describe('covers', () => {
  test('is required for a write, and the error gives the line to add', async () => {
    const { outbox, writes } = memoryRig({ covers: undefined })
    await expect(outbox.fetch('/notes', json({}))).rejects.toThrow("covers: ['/api/notes']")
    expect([(await outbox.fetch('/notes')).status, writes()]).toEqual([404, []])
  })

  test.each([
    ['/api/notes', true],
    ['/api/notes/7?draft=1', true],
    ['/api/notes-search', false],
    ['/api', false],
    ['http://other.test/api/notes', false],
    ['http://files.test/bucket/photo', true],
    ['/lists/7/items', true],
  ])('as a list, for %s, is %s', async (url, isStored) => {
    const { outbox, writes } = memoryRig({ covers: ['/api/notes', 'http://files.test/bucket', /\/items$/g] })
    for (const _ of [1, 2]) await outbox.fetch(url, json({}))
    expect([writes().length, (await outbox.receipts()).length]).toEqual([2, isStored ? 2 : 0])
  })

  test('may be async and read the body, which still arrives', async () => {
    const covers = async (request: Request) => (await request.json()).query.startsWith('mutation')
    const { outbox, writes } = memoryRig({ covers })
    const bodies = [{ query: 'query' }, { query: 'mutation' }]
    for (const body of bodies) await outbox.fetch('/graphql', json(body))
    expect(writes().map(({ body }) => JSON.parse(body))).toEqual(bodies)
    expect(await outbox.receipts()).toMatchObject([{ value: { query: 'mutation' } }])
  })

  test('that is slow for one call lets no later call overtake it', async () => {
    const rig = memoryRig({
      covers: ({ url }) =>
        url.endsWith('/slow') ? new Promise((end) => rig.device.clock.after(100, () => end(true))) : true,
    })
    for (const url of ['/slow', '/quick']) void rig.outbox.fetch(url, json({}))
    await rig.elapse(100)
    expect(rig.writes().map(({ url }) => url)).toEqual(['/slow', '/quick'])
  })

  test.each([
    ['gives a string', async () => 'yes', "covers gave 'yes'"],
    ['gives nothing', () => {}, 'covers gave undefined'],
    ['gives an unknown option', () => ({ lane: 'a' }), "no option 'lane'"],
    ['throws', () => Promise.reject(new Error('A bug')), 'A bug'],
  ])('that %s fails the call, and nothing is stored or sent', async (_, covers, message) => {
    const { outbox, writes } = memoryRig({ covers })
    await expect(outbox.fetch('/notes', json({}))).rejects.toThrow(message)
    expect([await outbox.list(), writes()]).toEqual([[], []])
  })
})

test.each([{ job: 7, code: '402118', qty: 2 }, { mapPin: 'red' }])(
  '%j is no secret, and is stored offline',
  async (body) => {
    const { device, outbox } = memoryRig()
    device.setOnline(false)
    expect((await outbox.fetch('/notes', json(body))).status).toBe(202)
    expect(await outbox.list({ withBodies: true })).toMatchObject([{ value: body }])
  },
)

describe('a body with a password', () => {
  const signIn = (password: string) => json({ email: 'ann@example.test', password })

  test('gets its 401 and then its 200, and nothing is stored', async () => {
    const { outbox, onWrites } = memoryRig()
    onWrites(({ body }) => (body.includes('right') ? Response.json({ token: 't' }) : answer(401)))
    const statuses: number[] = []
    for (const password of ['wrong', 'right'])
      statuses.push((await outbox.fetch('/login', signIn(password))).status)
    expect([statuses, await outbox.list(), await outbox.receipts()]).toEqual([[401, 200], [], []])
    expect(outbox.status.needsSignIn).toBe(false)
  })

  test('fails offline as fetch does, and names the field and the way to store it', async () => {
    const { device, outbox } = memoryRig()
    device.setOnline(false)
    const error = await outbox.fetch('/login', signIn('right')).catch((error) => error)
    expect(error).toBeInstanceOf(TypeError)
    expect(error.message).toMatch(/offline.*'password'.*outbox\.submit/)
    expect(await outbox.list()).toEqual([])
  })

  test('goes past writes that wait for the sign-in, with its own headers', async () => {
    const { outbox, writes, nextWrites } = memoryRig()
    nextWrites(() => answer(401))
    await outbox.fetch('/notes', json({}))
    await outbox.fetch('/login', { ...signIn('right'), headers: { 'x-csrf-token': 'given' } })
    expect(writes()[1]).toMatchObject({ body: signIn('right').body, headers: { 'x-csrf-token': 'given' } })
  })

  test('goes out after a sign-out has closed the outbox', async () => {
    const { outbox } = memoryRig()
    await outbox.destroy()
    expect((await outbox.fetch('/login', signIn('right'))).status).toBe(201)
    await expect(outbox.fetch('/notes', json({}))).rejects.toMatchObject({ code: 'closed' })
  })

  test('arrives whole as a FormData', async () => {
    const { outbox, writes } = memoryRig()
    const body = new FormData()
    body.set('password', 'right')
    await outbox.fetch('/login', { method: 'POST', body })
    const [{ body: sent, headers }] = writes()
    const form = await new Response(sent, { headers }).formData()
    expect([form.get('password'), await outbox.receipts()]).toEqual(['right', []])
  })

  test('is stored by submit, which stores what it is given', async () => {
    const { outbox, send } = memoryRig()
    const receipt = await outbox.settled(await send('PUT', '/vault/1', { password: 'kept' }))
    expect(receipt.value).toEqual({ password: 'kept' })
  })
})
