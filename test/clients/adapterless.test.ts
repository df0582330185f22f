/** A page judges a dialect's replies by rules that come with the adapter. */
import { graphqlFetch } from 'holdpost/graphql'
import { postgrestFetch } from 'holdpost/postgrest'
import { outboxLink } from 'holdpost/trpc'
import { describe, expect, test } from 'vitest'
import { portsRig } from '../outbox/ports-rig.js'

// Any other server's reply of this shape would be a success.
const HALF_DONE = { data: { archive: { id: 7, userErrors: [{ message: 'No' }] } } }

describe.each([
  ['graphql', (outbox) => graphqlFetch(outbox), HALF_DONE],
  ['trpc', (outbox) => outboxLink(outbox, () => () => () => {}), {}],
  ['postgrest', (outbox) => postgrestFetch(outbox, { url: '/rest/v1' }), []],
])('a stored %s write', (dialect, makeAdapter, failure) => {
  async function setUp() {
    const rig = portsRig()
    rig.answer = () => Response.json(failure)
    const { outbox, send, listed } = rig.open()
    const operationId = await send('PATCH', '/rest/v1/notes', { title: 'A' }, { dialect })
    await outbox.flush()
    return { rig, outbox, send, operation: () => listed(operationId) }
  }

  test('waits without its adapter, says what to import, and holds no other lane', async () => {
    const { rig, outbox, send, operation } = await setUp()
    expect(rig.writes()).toEqual([])
    expect((await operation()).waitingFor.explanation).toContain(`Import it from holdpost/${dialect}`)
    rig.answer = () => new Response(null, { status: 204 })
    expect((await outbox.settled(await send('PUT', '/notes/8', {}))).outcome).toBe('committed')
  })

  test('still shows in a view', async () => {
    const { outbox } = await setUp()
    expect((await outbox.view('/rest/v1/notes', { title: '' })).value).toEqual({ title: 'A' })
  })

  test.each([
    ['later in the same page', ({ outbox }) => outbox],
    ['in another tab', ({ rig }) => rig.open().outbox],
  ])('goes, and is judged by its rules, once the adapter is made %s', async (_, outboxOf) => {
    const page = await setUp()
    makeAdapter(outboxOf(page))
    await expect.poll(async () => (await page.operation())?.status).toBe('needs_review')
    expect(page.rig.writes()).toHaveLength(1)
  })
})
