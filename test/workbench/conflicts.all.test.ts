import { describe, expect, test } from 'vitest'
import { until } from '../support/until.js'
import { axeViolations, hasKeptEdit, part, replaceText } from '../ui/shadow.js'
import { shareWorkbench } from './device.js'

const setUp = shareWorkbench()

/** The laptop saves offline, the phone saves later, and the laptop reconnects. */
async function makeConflict() {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  const [laptop, phone] = [await openDevice(), await openDevice()]
  await laptop.open('plan')
  await laptop.connect(false)
  await laptop.save('from the laptop')
  await phone.open('plan')
  await phone.fill('title', 'Renamed')
  await phone.save('from the phone')
  await phone.showsState('Committed')
  await laptop.connect(true)
  await laptop.showsState('Needs review')
  return { api, laptop, phone }
}

test('an old offline edit overwrites nothing, and the review shows both, also after a reload', async () => {
  const { api, laptop } = await makeConflict()
  await laptop.create('Other', 'goes on')
  await laptop.showsLedger(['Committed'])
  await laptop.showsQueue(['Needs review'])

  await laptop.connect(false)
  await laptop.page.reload()
  await laptop.click(part('review'))
  await laptop.shows('pierce/dialog h2', ['This was also changed elsewhere'])
  await laptop.shows(part('explanation'), [])
  await laptop.shows(part('value'), ['plan', 'plan', 'Renamed', 'base', 'from the laptop', 'from the phone'])
  expect(await api.stored('plan')).toEqual({ text: 'from the phone', revision: '"2"' })
})

describe('two devices go from a conflict through the dialog to a commit', () => {
  test.each([
    { choice: 'mine', title: 'plan', text: 'from the laptop', revision: 3 },
    { choice: 'theirs', title: 'Renamed', text: 'from the phone', revision: 2 },
    { choice: 'edit', title: 'Renamed', text: 'from both', revision: 3 },
  ])('$choice', async ({ choice, title, text, revision }) => {
    const { api, laptop, phone } = await makeConflict()
    await laptop.click('[name=review]')
    await laptop.click(part(choice))
    if (choice === 'edit') {
      await replaceText(laptop.page, part('input', '[aria-label=Text]'), text)
      await laptop.click(part('use-edited'))
    }
    await laptop.showsState('Committed')
    await laptop.showsText(text)
    expect(await laptop.value('title')).toBe(title)
    expect(await api.get('documents/plan')).toEqual({ title, text })
    await phone.page.reload()
    await phone.showsText(text)

    await laptop.save('and on')
    await laptop.showsState('Committed')
    expect(await api.stored('plan')).toEqual({ text: 'and on', revision: `"${revision + 1}"` })
  })
})

test('a second conflict while resolving comes back to review', async () => {
  const { api, laptop } = await makeConflict()
  await laptop.click('[name=review]')
  await api.put('plan', 'newer still')
  await laptop.click(part('mine'))
  await laptop.showsLedger(['Replaced'])
  await laptop.showsQueue(['Needs review'])
  await laptop.click(part('review'))
  await laptop.shows(part('value-theirs'), ['newer still'])
})

test('a rejected save shows the reason, and commits once it is edited', async () => {
  const { api, openDevice } = setUp()
  const tab = await openDevice()
  const id = await tab.create('x'.repeat(201), 'text')
  await tab.click('[name=review]')
  await tab.shows(part('explanation'), [expect.stringContaining('not be longer than 200 characters')])
  await tab.click(part('edit'))
  await replaceText(tab.page, part('input', '[aria-label=Title]'), 'Short')
  await tab.click(part('use-edited'))
  await tab.showsState('Committed')
  expect(await api.get(`documents/${id}`)).toEqual({ title: 'Short', text: 'text' })
})

test('a stale read that arrives before the receipt leaves the edit on screen, marked as waiting', async () => {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  const tab = await openDevice()
  await tab.open('plan')
  await tab.setFault('fail')
  await tab.fill('title', 'Edited')
  await tab.save('edited')
  // The reads after the reload lack the edit, and the new document shows that they have arrived.
  await api.put('other', 'text')
  await tab.page.reload()
  await tab.shows('nav a', ['EditedWaiting', 'other'])
  await tab.showsState('Waiting')
  expect(await tab.value('text')).toBe('edited')
})

describe('the label goes to the later edit, whichever arrives first', () => {
  test.each([
    { order: ['John', 'Doe'], outcome: 'Superseded' },
    { order: ['Doe', 'John'], outcome: 'Committed' },
  ])('$order, with John offline and a day ahead', async ({ order, outcome }) => {
    const { api, openDevice } = setUp()
    await api.put('plan', 'base')
    const tab = await openDevice()
    await tab.page.evaluateOnNewDocument(() => {
      const { now } = Date
      Date.now = () => now() + 86_400_000
    })
    await tab.page.reload()
    await tab.open('plan')
    await tab.connect(false)
    for (const name of order) {
      if (name === 'John') {
        await tab.setLabel(name)
        await tab.shows('nav a .note', [name])
      } else {
        await tab.fill('elsewhere', name)
        await tab.click('[name=label-elsewhere]')
        await tab.shows('.faults [role=status]', ['The second device has saved.'])
      }
    }
    await tab.connect(true)
    await tab.showsLedger([outcome])
    await tab.shows('nav a .note', [order[1]])
    expect(await tab.value('label')).toBe(order[1])
    expect(await api.get('labels')).toMatchObject([{ label: order[1] }])
  })
})

test('axe-core finds nothing on any screen, in each language, width and colour scheme', async () => {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  const tab = await openDevice()
  await tab.shows('nav .name', ['plan'])
  expect(await axeViolations(tab.page)).toEqual([])

  await tab.open('plan')
  await tab.fill('query', 'base')
  await tab.page.keyboard.press('Enter')
  await tab.shows('.hit a', ['plan'])
  await tab.connect(false)
  await tab.save('mine')
  await tab.click('[name=line-elsewhere]')
  await tab.shows('.faults [role=status]', ['The second device has saved.'])
  await tab.connect(true)
  await tab.showsState('Needs review')
  await tab.save('queued behind')

  for (const [language, width, scheme] of [
    ['en', 1360, 'light'],
    ['zh', 800, 'dark'],
    ['vi', 320, 'light'],
  ]) {
    await tab.page.select('[name=language]', language)
    await tab.page.setViewport({ width, height: 800 })
    await tab.page.emulateMediaFeatures([{ name: 'prefers-color-scheme', value: scheme }])
    expect(await axeViolations(tab.page)).toEqual([])
    expect(await tab.page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width)
    await tab.click(part('review'))
    await tab.click(part('edit'))
    expect(await axeViolations(tab.page)).toEqual([])
    await tab.page.keyboard.press('Escape')
  }
})

/** A device saves `plan` offline, another saves `theirs`, and the first reconnects. */
async function saveBeside(mine: string, theirs: { title: string; text: string }) {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  const tab = await openDevice()
  await tab.open('plan')
  await tab.connect(false)
  await tab.save(mine)
  await api.put('plan', theirs.text, theirs.title)
  await tab.connect(true)
  return { api, tab }
}

test('two devices that make the same change need no review, and the next save commits', async () => {
  const { api, tab } = await saveBeside('same', { title: 'plan', text: 'same' })
  await tab.showsQueue([])
  await tab.showsState('Committed')
  await tab.save('and on')
  await expect.poll(() => api.stored('plan')).toMatchObject({ text: 'and on' })
})

test('where the two sides changed different fields, the dialog offers first to keep both', async () => {
  const { api, tab } = await saveBeside('mine', { title: 'Renamed', text: 'base' })
  await tab.click('[name=review]')
  await tab.click('holdpost-review >>> button::-p-text(Keep both)')
  await tab.showsState('Committed')
  expect(await api.get('documents/plan')).toEqual({ title: 'Renamed', text: 'mine' })
})

test('in a review, Enter adds no line to a one-line field, and what is typed survives a reload', async () => {
  const { api, tab } = await saveBeside('mine', { title: 'Renamed', text: 'theirs' })
  const title = part('input', '[aria-label=Title]')
  await tab.click('[name=review]')
  await tab.click(part('edit'))
  await replaceText(tab.page, title, 'Typed')
  await until(() => hasKeptEdit(tab.page, 'Typed'))
  await tab.page.reload()
  await tab.click('[name=review]')
  await expect.poll(async () => (await tab.page.$(title))?.evaluate(({ value }) => value)).toBe('Typed')
  await tab.page.focus(title)
  await tab.page.keyboard.press('Enter')
  await until(async () => {
    for (const button of await tab.page.$$(part('use-edited'))) await button.evaluate((node) => node.click())
    return (await api.get('documents/plan')).title !== 'Renamed'
  })
  expect((await api.get('documents/plan')).title).toBe('Typed')
})

test('the notice of a cancel names its write, and goes with the next save', async () => {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  const tab = await openDevice()
  const notice = () => tab.texts('holdpost-panel >>> [part~=message]').then(String)
  await tab.open('plan')
  await tab.connect(false)
  await tab.save('first')
  await tab.click(part('cancel'))
  await tab.click(part('confirm'))
  await expect.poll(notice).toMatch(/plan.*Cancelled/)
  await tab.connect(true)
  await tab.save('second')
  await tab.showsLedger(['Committed', 'Cancelled'])
  await expect.poll(notice).toBe('')
})
