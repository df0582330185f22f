import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { sharePage } from './rig.js'
import { axeViolations, click, focused, part, replaceText, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const isOpen = async (page) => (await page.$('pierce/dialog[open]')) !== null

async function openConflict({ base, mine, theirs }, id = '1') {
  const rig = await open()
  const path = `/notes/${encodeURIComponent(id)}`
  if (theirs) rig.server.records.set(path, { body: JSON.stringify(theirs), revision: 2 })
  await rig.page.evaluate(
    (id, mine, baseValue) => save(id, JSON.parse(mine), { baseRevision: '"1"', baseValue }),
    id,
    JSON.stringify(mine),
    base,
  )
  await rig.page.waitForSelector(part('review'), { visible: true })
  return { ...rig, committed: async () => (await until(() => rig.server.effects[0])).body }
}

const SIMPLE = { base: { text: 'base' }, mine: { text: 'mine' }, theirs: { text: 'theirs' } }

test('a review can be put off, and then resolved, by keyboard alone', async () => {
  const { page, committed } = await openConflict(SIMPLE)
  const tabTo = (target: string) =>
    until(() => page.keyboard.press('Tab').then(async () => (await focused(page)).startsWith(target)))
  await tabTo('review:')
  await page.keyboard.press('Enter')
  expect(await focused(page)).toBe('h2: This was also changed elsewhere')
  await page.keyboard.press('Escape')
  expect(await focused(page)).toBe('review: Review: note/1')

  await page.keyboard.press('Space')
  await tabTo('edit:')
  await page.keyboard.press('Enter')
  await page.keyboard.press('End')
  await page.keyboard.type(' and more')
  await tabTo('use-edited:')
  await page.keyboard.press('Enter')
  expect(await committed()).toBe('{"text":"mine and more"}')
  await expect.poll(() => focused(page)).toBe('h2: Outbox')
})

test('the editor starts from both sides’ changes, keeps types and line endings, and refuses bad JSON', async () => {
  const { page, committed } = await openConflict({
    base: { text: 'a\r\nb', due: { day: 1 }, tags: [], old: true, owner: 'ann' },
    mine: { text: 'a\r\nB', due: { day: 2 }, tags: [], old: true, owner: 'bob' },
    theirs: { text: 'a\r\nb', due: { day: 3 }, tags: ['x'], owner: 'cy' },
  })
  await click(page, part('review'))
  expect(await texts(page, part('field', ' .top'))).toEqual([
    'textChanged in mine',
    'due › dayChanged in both',
    'tagsChanged in theirs',
    'oldChanged in theirs',
    'ownerChanged in both',
  ])
  expect((await texts(page, 'pierce/mark'))[0]).toBe('B')
  await click(page, part('edit'))
  await click(page, part('use-theirs', '[aria-label$=owner]'))
  await replaceText(page, part('input', '[aria-label$=day]'), 'soon')
  await click(page, part('use-edited'))
  expect(await focused(page)).toBe('input: due › day')
  await replaceText(page, part('input', '[aria-label$=day]'), '4')
  await click(page, part('use-edited'))
  expect(JSON.parse(await committed())).toEqual({ text: 'a\r\nB', due: { day: 4 }, tags: ['x'], owner: 'cy' })
})

test('markup from users and servers is shown as text', async () => {
  const markup = '<img src=x onerror="document.title=1">'
  const mine = JSON.parse(`{ ${JSON.stringify(markup)}: "<b>mine</b>", "__proto__": { "a": 1 } }`)
  const { server, page, committed } = await openConflict(
    { base: {}, mine, theirs: { [markup]: markup } },
    markup,
  )
  await click(page, part('review'))
  expect(await texts(page, part('field', ' h3'))).toEqual([markup, '__proto__'])
  expect(await texts(page, part('value-theirs'))).toEqual([markup, '(not set)'])
  expect(await page.$$('pierce/img, b')).toEqual([])
  await click(page, part('edit'))
  await click(page, part('use-edited'))
  expect(await committed()).toBe(JSON.stringify(mine))

  server.onWrite = () => Response.json({ detail: markup }, { status: 422 })
  await page.evaluate(() => save(2))
  await click(page, part('review', '[aria-label$="note/2"]'))
  expect(await texts(page, part('explanation'))).toEqual([expect.stringContaining(markup)])
  expect(await texts(page, part('receipt', ' .label'))).toContain(`note/${markup}`)
  expect(await page.$$('pierce/img, b')).toEqual([])
})

test('says so when the entity is gone, and long texts stay within reach of the keyboard', async () => {
  const text = 'line\n'.repeat(200)
  const { page } = await openConflict({ base: { text }, mine: { text: `${text}last` }, theirs: null })
  await click(page, part('review'))
  expect(await texts(page, 'pierce/#help')).toEqual([expect.stringContaining('no longer exists')])
  expect(await page.$eval(part('value-mine'), (node) => node.scrollTop)).toBeGreaterThan(0)
  expect(await axeViolations(page)).toEqual([])
})

test('says that mine is a delete, and offers no edit of it', async () => {
  const { server, page } = await open()
  server.records.set('/notes/1', { body: '{"text":"theirs"}', revision: 2 })
  await page.evaluate(() =>
    outbox.submit({ entityId: 'note/1', method: 'DELETE', url: '/notes/1', baseRevision: '"1"' }),
  )
  await click(page, part('review'))
  expect(await texts(page, 'pierce/#help')).toEqual([expect.stringContaining('Your version deletes it.')])
  expect(await texts(page, 'pierce/dialog button')).toEqual(['Decide later', 'Take theirs', 'Keep mine'])
})

test('closes when another tab resolves the review', async () => {
  const { page, openTab } = await openConflict(SIMPLE)
  await click(page, part('review'))
  expect(await isOpen(page)).toBe(true)
  const other = await openTab()
  await click(other, part('review'))
  await click(other, part('theirs'))
  await expect.poll(() => isOpen(page)).toBe(false)
})

test.each([
  ['mine', 'second'],
  ['theirs', 'first'],
  ['edit', 'both'],
])('a clash between tabs is ended with %s', async (choice, text) => {
  const { page: first, openTab } = await open()
  const page = await openTab()
  for (const tab of [first, page]) await tab.evaluate(() => outbox.draft('note/1').load({ value: 'base' }))
  await first.evaluate(() => outbox.draft('note/1').set('first'))
  await page.evaluate(() => outbox.draft('note/1').set('second'))
  await page.evaluate(() => review.showClash('note/1'))
  expect(await texts(page, part('value'))).toEqual(['base', 'second', 'first'])
  await click(page, part(choice))
  if (choice === 'edit') {
    await replaceText(page, part('input'), text)
    await click(page, part('use-edited'))
  }
  await expect.poll(() => isOpen(page)).toBe(false)
  expect(await first.evaluate(() => outbox.draft('note/1').get())).toMatchObject({ value: text, clashes: [] })
})

test('an unknown outcome says that sending again may double it, and can be discarded', async () => {
  const { page, server } = await open()
  server.onWrite = () => 'hang'
  const { operationId } = await page.evaluate(() => save(1))
  await until(() => server.requests.length)
  await page.evaluate((id) => outbox.cancel(id), operationId)
  await click(page, part('review'))
  expect((await texts(page, 'pierce/dialog[open]'))[0]).toMatch(/twice/)
  await click(page, part('theirs'))
  expect(await page.evaluate((id) => outbox.settled(id), operationId)).toMatchObject({ inDoubt: true })
})

test('an unreadable operation can only be discarded', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    outbox.pause()
    const { operationId } = await save(1)
    const opening = indexedDB.open('holdpost/ui')
    await new Promise((resolve) => opening.addEventListener('success', resolve))
    const damage = opening.result.transaction('operations', 'readwrite')
    damage.objectStore('operations').put({ entityId: 'note/1', operationId })
    await new Promise((resolve) => damage.addEventListener('complete', resolve))
    outbox.resume()
  })
  await click(page, part('review'))
  expect([await texts(page, part('mine')), await texts(page, part('edit'))]).toEqual([[], []])
  await click(page, part('theirs'))
  await expect.poll(() => page.evaluate(() => outbox.list())).toEqual([])
})
