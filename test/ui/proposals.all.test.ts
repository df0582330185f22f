import { expect, test } from 'vitest'
import { sharePage } from './rig.js'
import { axeViolations, click, doubleClick, focused, part, replaceText, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const NAMES = part('proposal', ' > h3')
const BASE = { title: 'Plan', text: 'old', due: 'May' }

async function openProposals(...submissions) {
  const rig = await open()
  await rig.page.evaluate(async (submissions) => {
    window.proposals = document
      .querySelector('main')
      .appendChild(document.createElement('holdpost-proposals'))
    proposals.outbox = outbox
    for (const [id, more] of submissions.entries())
      await propose(outbox, { entityId: `note/${id}`, method: 'PUT', url: `/notes/${id}`, ...more })
  }, submissions)
  await expect.poll(() => texts(rig.page, NAMES)).toHaveLength(submissions.length)
  return { ...rig, sent: () => rig.server.effects.map(({ url, body }) => [url, JSON.parse(body)]) }
}

test('shows who proposes what, and a double click approves one', async () => {
  const markup = '<img src=x>'
  const { page, sent } = await openProposals(
    { baseValue: BASE, body: { ...BASE, text: markup }, meta: { by: 'Assistant', name: 'Plan' } },
    { method: 'DELETE', baseValue: { title: 'Old' } },
  )
  expect(await texts(page, part('proposer'))).toEqual([
    expect.stringMatching(/^Proposed by Assistant · /),
    expect.stringMatching(/^Proposed · /),
  ])
  expect(await texts(page, part('proposal', ' :is(h4, dt, dd)'))).toEqual([
    ...['text', 'Before', 'old', 'Proposed', markup],
    ...['title', 'Before', 'Old'],
  ])
  expect((await texts(page, part('proposal')))[1]).toContain('This would delete it.')
  expect(await axeViolations(page)).toEqual([])
  expect(sent()).toEqual([])

  await doubleClick(page, part('approve'), async () => {
    await expect.poll(() => texts(page, NAMES)).toEqual(['note/1'])
    expect(await focused(page)).toBe('h2: Proposed changes')
    await (await page.$(part('approve'))).hover()
  })
  await click(page, part('decline'))
  await expect
    .poll(() => texts(page, part('receipt', ' .chip')))
    .toEqual(['Committed', 'Declined', 'Approved'])
  expect(sent()).toEqual([['/notes/0', { ...BASE, text: markup }]])
})

test('an edited patch stays a patch, and still removes what it removed', async () => {
  const headers = { 'content-type': 'application/merge-patch+json' }
  const { page, sent } = await openProposals({
    method: 'PATCH',
    headers,
    baseValue: BASE,
    body: { text: 'new', due: null },
  })
  await click(page, part('edit'))
  await replaceText(page, part('input'), 'better')
  expect(await axeViolations(page)).toEqual([])
  await click(page, part('use-edited'))
  await expect.poll(sent).toEqual([['/notes/0', { text: 'better', due: null }]])
})

test('follows the language, and an answer in another tab', async () => {
  const { page, openTab } = await openProposals({ body: { text: 'new' } })
  await page.evaluate(() => {
    proposals.strings = zh
  })
  await expect.poll(() => texts(page, part('approve'))).toEqual(['批准'])
  await click(page, part('edit'))
  await page.waitForSelector('pierce/dialog[open]', { visible: true })
  const other = await openTab()
  await other.evaluate(() => {
    document.body.appendChild(document.createElement('holdpost-proposals')).outbox = outbox
  })
  await click(other, part('decline'))
  await expect.poll(() => page.$$('pierce/dialog[open], [part=proposal]')).toEqual([])
})

test('a value that is only shown does not look like the box that edits it', async () => {
  const { page } = await openProposals({ body: { title: 'Plan' } })
  await click(page, part('edit'))
  await expect.poll(() => page.$$(part('input'))).toHaveLength(1)
  const backgroundOf = (name) => page.$eval(part(name), (node) => getComputedStyle(node).backgroundColor)
  expect([await backgroundOf('input'), 'rgba(0, 0, 0, 0)']).not.toContain(await backgroundOf('value'))
})
