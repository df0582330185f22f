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

test('typing in a text keeps its CRLF', async () => {
  const [base, mine, theirs] = ['b', 'mine', 'theirs'].map((line) => ({ text: `a\r\n${line}\r\n` }))
  const { page, committed } = await openConflict({ base, mine, theirs })
  await click(page, part('review'))
  await click(page, part('edit'))
  await page.keyboard.type('X')
  await click(page, part('use-edited'))
  expect(JSON.parse(await committed()).text).toBe('a\r\nmine\r\nX')
})

test('in a long text, line ends are no change, and every version shows the changed place', async () => {
  const text = (line: string, end: string) => ({ text: `same${end}`.repeat(200) + line })
  const [base, mine, theirs] = [text('old', '\r\n'), text('mine', '\n'), text('theirs', '\r\n')]
  const { page } = await openConflict({ base, mine, theirs })
  await click(page, part('review'))
  expect(await texts(page, 'pierce/mark')).toEqual(['mine', 'theirs'])
  const scrolled = (side: string) => page.$eval(part(`value-${side}`), (node) => node.scrollTop)
  expect(await scrolled('base')).toBeGreaterThan(0)
  expect(await scrolled('base')).toBe(await scrolled('theirs'))
})

test('with no version from the server, the changed fields come first, and the others show once', async () => {
  const base = { report: 'Long', name: 'Oak', district: 'north' }
  const { page } = await openConflict({ base, mine: { ...base, name: 'Ash' } })
  await click(page, part('review'))
  expect(await texts(page, part('field'))).toEqual([
    'nameBeforeOakMineAsh',
    'reportMineLong',
    'districtMinenorth',
  ])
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
  await expect.poll(() => texts(page, part('receipt', ' .label'))).toContain(`note/${markup}`)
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

test('a delete in conflict is put in plain words, with what changed meanwhile', async () => {
  const { server, page } = await open()
  server.records.set('/notes/1', { body: '{"id":1,"title":"same","text":"theirs"}', revision: 2 })
  await page.evaluate(() => {
    const baseValue = { id: 1, title: 'same', text: 'base' }
    return outbox.submit({
      entityId: 'note/1',
      method: 'DELETE',
      url: '/notes/1',
      baseRevision: '"1"',
      baseValue,
    })
  })
  await click(page, part('review'))
  expect(await texts(page, 'pierce/#title')).toEqual(['You deleted this, but it was changed elsewhere'])
  expect(await texts(page, 'pierce/dialog :is(h3, dt, dd)')).toEqual([
    'text',
    'Before',
    'base',
    'Theirs',
    'theirs',
  ])
  expect(await texts(page, 'pierce/dialog button')).toEqual(['Decide later', 'Keep it', 'Delete anyway'])
  await click(page, part('mine'))
  await expect.poll(() => server.records.size).toBe(0)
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
  for (const tab of [first, page])
    await tab.evaluate(() =>
      Object.assign(window, { editor: outbox.draft('note/1') }).editor.load({ value: 'base' }),
    )
  await first.evaluate(() => editor.set('first'))
  await page.evaluate(() => editor.set('second'))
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

test('hides the server’s own fields, and an edited answer keeps them at the server’s values', async () => {
  const { page, committed } = await openConflict({
    base: { id: 1, updatedAt: 1, text: 'base' },
    mine: { id: 1, updatedAt: 1, text: 'mine' },
    theirs: { id: 1, updatedAt: 2, text: 'theirs' },
  })
  await click(page, part('review'))
  expect(await texts(page, part('field', ' h3'))).toEqual(['text'])
  await click(page, part('edit'))
  await replaceText(page, part('input'), 'both')
  await click(page, part('use-edited'))
  expect(JSON.parse(await committed())).toEqual({ id: 1, updatedAt: 2, text: 'both' })
})

test('an edit survives Escape, Back and a newer save, in either of the page’s dialogs', async () => {
  const { page, committed } = await openConflict(SIMPLE)
  const typed = () => page.$$eval(part('input'), (inputs) => inputs.map((input) => input.value))
  await click(page, part('review'))
  await click(page, part('edit'))
  await replaceText(page, part('input'), 'merged')
  await page.keyboard.press('Escape')
  await expect.poll(typed).toEqual([])
  await page.evaluate(async () => review.show((await outbox.list())[0]))
  expect(await typed()).toEqual(['merged'])
  await click(page, part('back'))
  await click(page, part('edit'))
  await page.evaluate(() => save(1, { text: 'newer' }, { baseRevision: '"1"' }))
  await expect.poll(() => texts(page, part('value-mine'))).toEqual(['newer'])
  expect(await typed()).toEqual(['merged'])
  await click(page, part('use-edited'))
  expect(await committed()).toBe('{"text":"merged"}')
})

test('an unfinished edit survives a reload, and is deleted once its review is answered', async () => {
  const { page } = await openConflict(SIMPLE)
  const keptCount = () =>
    page.evaluate(async () => {
      const done = (request) =>
        new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)))
      const database = await done(indexedDB.open('holdpost/ui'))
      const keys = await done(database.transaction('extras').objectStore('extras').getAllKeys())
      database.close()
      return keys.filter(([kind]) => kind === 'edits').length
    })
  await click(page, part('review'))
  await click(page, part('edit'))
  await replaceText(page, part('input'), 'merged')
  await expect.poll(keptCount).toBe(1)
  await page.reload()
  await click(page, part('review'))
  await expect.poll(() => page.$$eval(part('input'), ([input]) => input?.value)).toBe('merged')
  await page.keyboard.press('Escape')
  await page.evaluate(async () => outbox.resolve((await outbox.list())[0].operationId, 'theirs'))
  await page.reload()
  await expect.poll(keptCount).toBe(0)
})

test('the app labels values, and offers choices that keep their types', async () => {
  const { page, committed } = await openConflict({
    base: { grade: 1, state: 'a', due: 0 },
    mine: { grade: 2, state: 'retired', due: 0 },
    theirs: { grade: 1, state: 'a', due: 5 },
  })
  await page.evaluate(() => {
    const grades = ['Good', 'Worn', 'Broken'].map((label, index) => ({ value: index + 1, label }))
    panel.choicesOf = ([key]) => ({ grade: grades, state: [{ value: 'a', label: 'Active' }] })[key]
    panel.valueLabelOf = (value, [key]) => (key === 'due' ? `Day ${value}` : undefined)
  })
  await click(page, part('review'))
  expect(await texts(page, part('value-mine'))).toEqual(['Worn', 'retired', 'Day 0'])
  expect(await texts(page, part('value-theirs'))).toEqual(['Good', 'Active', 'Day 5'])
  await click(page, part('edit'))
  expect(await axeViolations(page)).toEqual([])
  await page.keyboard.press('ArrowDown')
  await click(page, part('use-edited'))
  expect(JSON.parse(await committed())).toEqual({ grade: 3, state: 'retired', due: 5 })
})

test('focus stays near the app’s own button when the answer removes it', async () => {
  const { page } = await openConflict(SIMPLE)
  await page.evaluate(async () => {
    const [operation] = await outbox.list()
    const notice = document.querySelector('main').appendChild(document.createElement('section'))
    notice.innerHTML = 'Note<p><button>Compare</button></p>'
    const opener = notice.querySelector('button')
    opener.onclick = () => review.show(operation)
    opener.focus()
    window.redraw = () => opener.parentNode.remove()
  })
  for (const key of ['Enter', 'Tab', 'Tab', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key)
  await expect.poll(() => focused(page)).toBe('button: Compare')
  await page.evaluate(() => redraw())
  await expect.poll(() => focused(page)).toBe('section: Note')
})

test('on a phone every control is 44 px high, and nothing runs off the side', async () => {
  const { page } = await openConflict(SIMPLE)
  await page.setViewport({ width: 320, height: 640, hasTouch: true })
  await page.waitForFunction(() => window.save)
  await page.evaluate(() => {
    outbox.pause()
    return save(2)
  })
  const misfits = () =>
    page.$$eval('pierce/button, textarea', (nodes) =>
      nodes
        .filter((node) => node.checkVisibility())
        .filter((node) => node.offsetHeight < 44 || node.getBoundingClientRect().right > innerWidth)
        .map((node) => node.textContent),
    )
  await page.waitForSelector(part('cancel', ':not([hidden])'), { visible: true })
  await click(page, part('review'))
  expect(await misfits()).toEqual([])
  await click(page, part('edit'))
  expect(await misfits()).toEqual([])
})

test('two tabs that type in turn each see their own text as Mine, in one comparison', async () => {
  const { page: first, openTab } = await open()
  const second = await openTab()
  for (const tab of [first, second])
    await tab.evaluate(() =>
      Object.assign(window, { editor: outbox.draft('note/1') }).editor.load({ value: '' }),
    )
  for (let keys = 1; keys <= 10; keys++) {
    await first.evaluate((text) => editor.set(text), 'a'.repeat(keys))
    await second.evaluate((text) => editor.set(text), 'b'.repeat(keys))
  }
  const [a, b] = ['a'.repeat(10), 'b'.repeat(10)]
  const sides = async (tab) => (await texts(tab, part('value'))).slice(1)
  await second.evaluate(() => review.showClash('note/1'))
  expect(await sides(second)).toEqual([b, a])
  await first.bringToFront()
  await first.evaluate(() => review.showClash('note/1'))
  expect(await sides(first)).toEqual([a, b])
  await click(first, part('mine'))
  await expect.poll(async () => [await isOpen(first), await isOpen(second)]).toEqual([false, false])
  expect(await first.evaluate(() => outbox.draft('note/1').get())).toMatchObject({ value: a, clashes: [] })
})

test('an edited merge patch still removes the field that it removed', async () => {
  const { page, server } = await open()
  server.records.set('/notes/1', { body: '{"text":"theirs","due":"May"}', revision: 2 })
  await page.evaluate(() => {
    const headers = { 'content-type': 'application/merge-patch+json' }
    const base = { baseRevision: '"1"', baseValue: { text: 'base', due: 'May' } }
    return save(1, { text: 'mine', due: null }, { method: 'PATCH', headers, ...base })
  })
  await click(page, part('review'))
  await click(page, part('edit'))
  await replaceText(page, part('input'), 'both')
  await click(page, part('use-edited'))
  expect(JSON.parse((await until(() => server.effects[0])).body)).toEqual({ text: 'both', due: null })
})
