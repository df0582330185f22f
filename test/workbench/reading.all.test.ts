import { expect, test } from 'vitest'
import { part, replaceText } from '../ui/shadow.js'
import { shareWorkbench } from './device.js'

const setUp = shareWorkbench()
const GONE = ['This document is gone.']

/** A device with the document `plan` open, which says yes to every question. */
async function openPlan() {
  const { api, openDevice, workbench } = setUp()
  await api.put('plan', 'base')
  await api.put('other', 'text')
  const tab = await openDevice()
  tab.page.on('dialog', (dialog) => dialog.accept())
  await tab.open('plan')
  await tab.showsText('base')
  return { api, tab, workbench }
}

test('a deleted document says that it is gone, after Back and in a second tab', async () => {
  const { tab, workbench } = await openPlan()
  await tab.click('[name=delete]')
  await tab.showsLedger(['Committed'])
  await tab.page.goBack()
  await tab.shows('p.welcome', GONE)
  await tab.shows(part('receipt', ' .label'), ['Delete: plan'])
  const second = await tab.openTab()
  await second.page.goto(`${workbench.url}/#document=plan`)
  await second.shows('p.welcome', GONE)
})

test('a document that another device deleted says so, and keeps what was typed in it', async () => {
  const { api, tab } = await openPlan()
  await tab.open('other')
  await tab.fill('text', 'typed')
  await tab.shows('nav a .chip', ['Draft'])
  for (const id of ['plan', 'other']) await api.send('DELETE', `documents/${id}`)
  await tab.page.goBack()
  await tab.shows('p.welcome', GONE)
  await tab.page.goForward()
  await tab.shows('.notice', GONE)
  await tab.showsText('typed')
})

test('Discard draft gives the save that committed while another document was open', async () => {
  const { tab } = await openPlan()
  await tab.connect(false)
  await tab.save('saved')
  await tab.open('other')
  await tab.connect(true)
  await tab.showsLedger(['Committed'])
  await tab.connect(false)
  await tab.open('plan')
  await tab.fill('text', 'unwanted')
  await tab.click('[name=discard]')
  await tab.showsText('saved')
  await tab.showsState('Committed')
})

test('after a cancelled delete, a document opens with its waiting save', async () => {
  const { tab } = await openPlan()
  await tab.connect(false)
  await tab.save('saved')
  await tab.click('[name=delete]')
  await tab.showsQueue(['Waiting', 'Waiting'])
  await tab.click(part('operation', ':last-child [part~=cancel]'))
  await tab.click(part('confirm'))
  await tab.open('plan')
  await tab.showsText('saved')
  await tab.showsState('Waiting')
})

test('a review that is answered offline with an edited text shows that text, waiting', async () => {
  const { api, tab } = await openPlan()
  await tab.connect(false)
  await tab.save('mine')
  await api.put('plan', 'theirs')
  await tab.connect(true)
  await tab.showsState('Needs review')
  await tab.connect(false)
  await tab.click('[name=review]')
  await tab.click(part('edit'))
  await replaceText(tab.page, part('input', '[aria-label=Text]'), 'both')
  await tab.click(part('use-edited'))
  await tab.showsText('both')
  await tab.showsState('Waiting')
})

test('a rejected title that is shortened and saved is sent', async () => {
  const { api, openDevice } = setUp()
  const tab = await openDevice()
  const id = await tab.create('x'.repeat(201), 'text')
  await tab.showsState('Needs review')
  await tab.fill('title', 'Short')
  await tab.click('[name=save]')
  await tab.showsState('Committed')
  await tab.shows('.notice', [])
  expect(await api.get(`documents/${id}`)).toEqual({ title: 'Short', text: 'text' })
})

test('a typed label is marked and kept, and one that did not change is sent too', async () => {
  const { api, tab } = await openPlan()
  await tab.fill('label', 'red')
  await tab.save('saved')
  await tab.showsLedger(['Committed'])
  await tab.page.reload()
  await tab.shows('.label .chip', ['Draft'])
  expect(await tab.value('label')).toBe('red')

  await api.send('PUT', 'labels/other', { label: 'blue' })
  await tab.page.reload()
  await tab.open('other')
  await expect.poll(() => tab.value('label')).toBe('blue')
  await tab.click('form.label button')
  await expect.poll(() => api.get('labels')).toEqual([{ id: 'other', label: 'blue', revision: '"2"' }])
})

test('with nothing to send it shows that the server is down, opens what it read ahead, and recovers', async () => {
  const { api, tab, workbench } = await openPlan()
  const badge = () => tab.texts('header holdpost-status >>> [part~=badge]').then(String)
  await tab.page.evaluate(() => navigator.serviceWorker.ready)
  await api.put('last', 'text')
  await tab.page.reload()
  await tab.untilAskedFor('last')
  await workbench.kill()
  try {
    await tab.page.reload()
    await expect.poll(badge).toContain('Offline')
    await tab.open('other')
    await tab.showsText('text')
  } finally {
    await workbench.restart()
  }
  await api.put('new', 'text')
  await tab.shows('nav .name', ['plan', 'other', 'last', 'new'])
  expect(await badge()).not.toContain('Offline')
})

test('a double click starts one document, and deletes once', async () => {
  const { tab } = await openPlan()
  await tab.connect(false)
  await tab.page.click('[name=new]', { count: 2 })
  await tab.showsState('Draft')
  await tab.page.goBack()
  await tab.showsText('base')
  await tab.page.click('[name=delete]', { count: 2 })
  await tab.shows('nav .name', ['other'])
  await tab.showsQueue(['Waiting'])
})

test('a name that is typed and not switched to does not show as signed in', async () => {
  const { api, tab } = await openPlan()
  await tab.fill('user', 'someone else')
  await tab.shows('header bdi', [`Signed in as ${api.user}`])
})

test('labels and tasks that cannot be read say so, until they can', async () => {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  await api.send('PUT', 'labels/plan', { label: 'blue' })
  const tab = await openDevice(() => {
    const { fetch } = window
    window.fetch = async (input, init) =>
      !window.isMended && /api\/(labels|tasks)/.test(input.url ?? input)
        ? Response.json({}, { status: 500 })
        : fetch(input, init)
  })
  await tab.open('plan')
  await tab.shows('.unread', [
    'The labels could not be read. Trying again.',
    'The label could not be read. Trying again.',
    'The tasks could not be read. Trying again.',
  ])
  await tab.page.evaluate(() => Object.assign(window, { isMended: true }) && undefined)
  await tab.shows('.unread', [])
  await expect.poll(() => tab.value('label')).toBe('blue')
})

test('a title of spaces is named as untitled', async () => {
  const tab = await setUp().openDevice()
  await tab.create('   ', 'text')
  await tab.shows(part('receipt', ' .label'), ['Untitled'])
  await tab.shows('nav .name', ['Untitled'])
})

test('with more documents than the device can keep, the list stays, and they are not read again and again', async () => {
  const { api, openDevice } = setUp()
  const ids = Array.from({ length: 36 }, (_, index) => `part-${index}`)
  for (const id of ids) await api.put(id, 'x'.repeat(500_000))
  const tab = await openDevice()
  await tab.untilAskedFor('part-30')
  await tab.page.reload()
  await tab.shows('nav .name', ids)

  // Records are kept in the order of the list, so the next new one shows that a round has ended.
  async function askedUpTo(id: string) {
    await api.put(id, 'small')
    await tab.page.evaluate(() => performance.clearResourceTimings())
    // One return to the page may share a read from before the record, or end its round for lack of room.
    await tab.page.waitForFunction(
      (id) => {
        if (performance.getEntries().some(({ name }) => name.includes(`/api/documents/${id}`))) return true
        document.dispatchEvent(new Event('visibilitychange'))
      },
      { polling: 1000 },
      id,
    )
    return tab.page.evaluate(() => performance.getEntries().filter(({ name }) => /\/part-/.test(name)).length)
  }
  await askedUpTo('first')
  expect(await askedUpTo('second')).toBe(0)
  await tab.connect(false)
  await tab.page.reload()
  await tab.shows('nav .name', [...ids, 'first', 'second'])
})
