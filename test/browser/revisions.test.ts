import { describe, expect, test } from 'vitest'
import { launchChromium } from '../support/chromium.js'
import { inReview, list, outcomes, settled, status } from './actions.js'
import { SERVER_KINDS, shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

describe.each(SERVER_KINDS)('with %s', (_, kind) => {
  test('a conflict needs a review and stops its lane, while other entities go on', async () => {
    const rig = await startRig(chromium(), kind)
    const baseRevision = await rig.saveElsewhere('a', 'base')
    rig.proxy.set({ offline: true })
    const tab = await rig.open()
    const [stale, behind, other] = await tab.evaluate(
      (baseRevision) =>
        Promise.all([save('a', 'mine', { baseRevision }), save('a', 'later'), save('b', 'other')]),
      baseRevision,
    )
    const theirsRevision = await rig.saveElsewhere('a', 'theirs')
    rig.proxy.heal()

    const { review } = await inReview(tab, stale)
    expect(review).toMatchObject({
      reason: 'conflict',
      explanation: expect.stringMatching(/\w/),
      mine: { text: 'mine' },
      theirs: { text: 'theirs' },
      theirsRevision,
    })
    expect(await settled(tab, other)).toMatchObject({ outcome: 'committed' })
    await tab.reload()
    await tab.evaluate(() => outbox.flush())
    expect(await list(tab)).toMatchObject([
      { operationId: stale, status: 'needs_review', review },
      { operationId: behind, status: 'pending' },
    ])
    expect(await status(tab)).toMatchObject({ needsReview: 1, pending: 1, sending: 0 })
    expect(await rig.applied('document/a')).toEqual(['base', 'theirs'])
  })

  test("a validation failure needs a review, in the server's words", async () => {
    const rig = await startRig(chromium(), kind)
    const tab = await rig.open()
    const id = await tab.evaluate(() => save('a', '', { body: { title: 7 } }))
    expect((await inReview(tab, id)).review).toMatchObject({
      reason: 'rejected',
      explanation: expect.stringContaining('needs a title and a text'),
    })
    expect(rig.keys).toEqual([id])
  })

  test("two saves from one revision land in order, and another device's edit still conflicts", async () => {
    const rig = await startRig(chromium(), kind)
    const baseRevision = await rig.saveElsewhere('a', 'base')
    rig.proxy.set({ offline: true })
    const tab = await rig.open()
    const saveFromBase = (text: string) =>
      tab.evaluate((text, baseRevision) => save('a', text, { baseRevision }), text, baseRevision)
    const ids = [await saveFromBase('one'), await saveFromBase('two')]
    rig.proxy.heal()
    expect(await outcomes(tab, ids)).toEqual(['committed', 'committed'])
    expect(await settled(tab, ids[1])).toMatchObject({
      committedRevision: '"3"',
      committedAt: expect.any(Number),
    })

    await rig.saveElsewhere('a', 'theirs')
    expect((await inReview(tab, await saveFromBase('three'))).review?.reason).toBe('conflict')
    expect(await rig.applied('document/a')).toEqual(['base', 'one', 'two', 'theirs'])
  })

  test('type, submit at once, type on: the server has the text at submit, and the draft the rest', async () => {
    const rig = await startRig(chromium(), kind)
    const baseRevision = await rig.saveElsewhere('a', 'base')
    const tab = await rig.open()
    const id = await tab.evaluate(async (baseRevision) => {
      const draft = outbox.draft('document/a')
      await draft.load({ value: { title: 'a', text: 'base' }, baseRevision })
      const [, { operationId }] = await Promise.all([
        draft.set({ title: 'a', text: 'Hello' }),
        draft.submit({ method: 'PUT', url: '/api/documents/a' }),
        draft.set({ title: 'a', text: 'Hello, world' }),
      ])
      return operationId
    }, baseRevision)
    const { committedRevision } = await settled(tab, id)
    expect(await rig.applied('document/a')).toEqual(['base', 'Hello'])
    await tab.reload()
    expect(await tab.evaluate(() => outbox.draft('document/a').get())).toMatchObject({
      value: { text: 'Hello, world' },
      dirty: true,
      baseRevision: committedRevision,
    })
  })
})

test('a double click on save is one operation', async () => {
  const rig = await startRig(chromium())
  const tab = await rig.open()
  const [first, second] = await tab.evaluate(async () => {
    const draft = outbox.draft('document/a')
    await draft.set({ title: 'a', text: 'once' })
    const click = () => draft.submit({ method: 'PUT', url: '/api/documents/a' })
    return Promise.all([click(), click()])
  })
  expect(second).toEqual(first)
  await tab.evaluate(() => outbox.flush())
  expect(await rig.applied('document/a')).toEqual(['once'])
})
