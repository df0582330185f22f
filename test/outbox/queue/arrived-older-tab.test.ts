import { expect, test } from 'vitest'
import { shareBrowser } from '../../browser/rig.js'
import { accept, outcomesOf, reviewOf, startRig } from '../../format/rig.js'
import { launchChromium } from '../../support/chromium.js'

const chromium = shareBrowser(launchChromium)

test('a tab of the first release of format 2 takes a person’s word for a commit, and sends what waited', async () => {
  const rig = await startRig(chromium())
  rig.answer = ({ method }) => (method === 'POST' ? new Response(null, { status: 500 }) : accept())
  const older = await rig.openFormat2()
  const [create, save] = await older.evaluate(async () => {
    const id = start().newId()
    const entityId = `notes/${id}`
    const create = await send('POST', '/notes', {}, { entityId, creates: id })
    return [create, await send('PUT', `/notes/${id}`, {}, { baseRevision: null })]
  })
  await expect.poll(() => reviewOf(older, create)).toMatchObject({ reason: 'outcome_unknown' })

  const today = await rig.openToday()
  await today.evaluate(async (create) => {
    start().pause()
    await outbox.resolve(create, { arrived: true, id: 7 })
    await outbox.close()
  }, create)
  expect(await outcomesOf(older, [create, save])).toEqual(['committed', 'committed'])
  expect(rig.writes).toMatchObject([
    { path: '/notes' },
    { path: '/notes/7', headers: { 'if-none-match': '*' } },
  ])
})
