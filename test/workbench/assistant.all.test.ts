import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { expect, onTestFinished, test } from 'vitest'
import { axeViolations, doubleClick, part } from '../ui/shadow.js'
import { shareWorkbench } from './device.js'

const setUp = shareWorkbench()

const HELP = 'I follow a few rules, and I am no model. Say “title”, “list the facts” or “fill in”.'
const SCOPE = 'I fill in only a missing title, email addresses, and dates written as 2027-01-15.'
const TEXT = 'Pay the printer. Tell bo@example.org by 2027-01-15.'
const LISTED = `${TEXT}\n\n» Dates: 2027-01-15\n» Emails: bo@example.org`
const ENDED = '.answer[aria-busy=false]'

async function openPlan(text = TEXT, title = 'Plan') {
  const { api, openDevice } = setUp()
  await api.put('plan', text, title)
  const tab = await openDevice()
  await tab.open('plan')
  async function approve() {
    // The line that says so moves the button.
    await tab.page.waitForSelector('.assistant [role=status]:not(:empty)')
    await tab.click(part('approve'))
    await tab.shows(part('proposal'), [])
  }
  return { api, tab, approve }
}

test('an answer shows, and its edit is proposed once, through a reload and a second tab', async () => {
  const { api, tab, approve } = await openPlan(TEXT, '')
  const other = await tab.openTab()
  await other.open('plan')
  await tab.page.bringToFront()
  await tab.fill('question', 'fill in')
  await doubleClick(tab.page, '[name=send]')
  const whole = [expect.stringMatching(/^I propose the title “Pay the printer”.*until you approve\.$/)]
  await tab.shows(ENDED, whole)
  await other.shows(ENDED, whole)

  await tab.page.reload()
  await tab.shows(ENDED, whole)
  await tab.shows('.assistant [role=status]', ['Proposals that wait for you below: 1'])
  await tab.showsText(TEXT)
  expect(await axeViolations(tab.page)).toEqual([])
  await approve()
  await tab.showsText(LISTED)
  await expect.poll(() => api.get('documents/plan')).toEqual({ title: 'Pay the printer', text: LISTED })

  await tab.page.reload()
  await tab.shows(ENDED, whole)
  await tab.say('hello')
  await tab.shows(ENDED, [...whole, HELP])
  expect(await tab.texts(part('proposal'))).toEqual([])
})

test('filling in again keeps what was typed at the end, and follows the text and the language', async () => {
  const { api, tab, approve } = await openPlan(LISTED)
  await tab.fill('text', `${LISTED} and call Bob`)
  await tab.shows('[name=send]', ['Save and send'])
  await tab.say('fill in')
  await tab.shows(ENDED, [`The list of dates and emails matches the text. ${SCOPE}`])
  await tab.showsText(`${LISTED} and call Bob`)

  await tab.fill('text', `${LISTED.replace(' by 2027-01-15', ' or an@example.vn')} and call Bob`)
  await tab.page.select('[name=language]', 'zh')
  await tab.say('填写')
  await approve()
  const text =
    'Pay the printer. Tell bo@example.org or an@example.vn.\n\n» Emails: bo@example.org and call Bob\n» 邮箱: an@example.vn'
  await tab.showsText(text)
  await expect.poll(() => api.stored('plan')).toEqual({ text, revision: '"4"' })
})

test('two proposals for a document that was new and unsent are both kept', async () => {
  const { api, openDevice } = setUp()
  const tab = await openDevice()
  await tab.connect(false)
  await tab.click('[name=new]')
  await tab.fill('text', TEXT)
  await tab.say('title')
  await tab.shows('.question', ['Waitingtitle'])
  await tab.say('list')
  await tab.connect(true)
  for (const count of [2, 1]) {
    await tab.shows('.assistant [role=status]', [`Proposals that wait for you below: ${count}`])
    await tab.shows(part('approve'), Array(count).fill('Approve'))
    await (await tab.page.$(part('approve'))).press('Enter')
  }
  const [{ id }] = await api.get('documents')
  await expect.poll(() => api.get(`documents/${id}`)).toEqual({ title: 'Pay the printer', text: LISTED })
})

test('an answer is whole after a lost reply, and after a reload in mid-stream', async () => {
  const { tab } = await openPlan()
  await tab.setFault('lose-replies')
  await tab.say('one')
  await tab.shows(ENDED, [HELP])
  await tab.setFault('none')

  await tab.page.evaluate(() => {
    new MutationObserver(() => {
      if (document.querySelectorAll('.answer')[1]?.textContent.startsWith('I ')) location.reload()
    }).observe(document.body, { subtree: true, childList: true, characterData: true })
  })
  await Promise.all([tab.page.waitForNavigation(), tab.say('two')])
  await tab.shows(ENDED, [HELP, HELP])
  await tab.connect(false)
  await tab.page.reload()
  await tab.shows(ENDED, [HELP, HELP])
})

test('offline: two messages, an approval and an import all arrive once, after a reload', async () => {
  const { api, tab, approve } = await openPlan()
  await tab.say('list the facts')
  await tab.page.waitForSelector(part('approve'))

  await tab.connect(false)
  await tab.say('hello')
  await tab.say('list the dates')
  await tab.shows('.question .chip', ['Waiting', 'Waiting'])
  await approve()
  const large = 'A line of a large file, Đường 文档.\n'.repeat(52_000)
  await tab.importFiles({ 'small.txt': 'small', 'large.txt': large })
  await tab.shows('.import .note', ['Files put in the outbox: 2 of 2'])
  await tab.page.reload()
  await tab.shows('.question', ['list the facts', 'Waitinghello', 'Waitinglist the dates'])
  await tab.showsQueue(Array(6).fill('Waiting'))
  await tab.showsText(LISTED)
  expect(await api.get('documents')).toMatchObject([{ revision: '"1"' }])

  await tab.connect(true)
  await tab.shows(ENDED, [expect.stringContaining('I propose'), HELP, expect.stringContaining('I propose')])
  await tab.showsQueue([])
  const database = new Sqlite(join(setUp().workbench.dataDir, 'workbench.db'), { readonly: true })
  onTestFinished(() => void database.close())
  const asked = database.prepare('SELECT question FROM messages WHERE owner = ? ORDER BY rowid').pluck()
  expect(asked.all(api.user)).toEqual(['list the facts', 'hello', 'list the dates'])
  expect(await api.stored('plan')).toEqual({ text: LISTED, revision: '"2"' })
  const titles = ['Plan', 'small', ...[1, 2, 3, 4].map((number) => `large (${number}/4)`)]
  await tab.shows('nav .name', titles)
  expect((await api.get('documents')).map(({ title }) => title)).toEqual(titles)
  expect((await api.textsOf('large')) === large).toBe(true)
})

test('"fill in" guesses at no amount or date, and names what it looks for', async () => {
  const { tab } = await openPlan('2 tỷ 500 triệu VND, $5-$10, 2026年3月5日')
  await tab.say('fill in')
  await tab.shows(ENDED, [`I found nothing to list. ${SCOPE}`])
  expect(await tab.texts(part('proposal'))).toEqual([])
})

test('text in the chat box survives a reload, stays with its document, and goes once it is sent', async () => {
  const { api, tab } = await openPlan()
  await api.put('other', 'text')
  await tab.fill('question', 'half a thought')
  await expect.poll(() => tab.page.$eval('holdpost-panel', ({ outbox }) => outbox.drafts())).toHaveLength(1)
  await tab.page.reload()
  await tab.open('other')
  expect(await tab.value('question')).toBe('')
  await tab.page.goBack()
  await expect.poll(() => tab.value('question')).toBe('half a thought')
  await tab.click('[name=send]')
  await tab.shows(ENDED, [HELP])
  await tab.page.reload()
  await tab.shows(ENDED, [HELP])
  expect(await tab.value('question')).toBe('')
})

/** Lets each answer's first line through. `cut()` then ends its stream as a broken link does. */
function holdAnswers() {
  const { fetch } = window
  window.fetch = async (input, init) => {
    const response = await fetch(input, init)
    if (!response.url.endsWith('/api/messages') || window.isMended) return response
    const [first] = (await response.text()).split('\n')
    const body = new ReadableStream({
      start(controller) {
        controller.enqueue(new TextEncoder().encode(`${first}\n`))
        window.cut = () => controller.error(new TypeError('network error'))
      },
    })
    return new Response(body, response)
  }
}

async function openMidAnswer(question: string) {
  const { api, openDevice } = setUp()
  await api.put('plan', TEXT, 'Plan')
  const tab = await openDevice(holdAnswers)
  await tab.open('plan')
  await tab.say(question)
  await tab.shows('.answer', ['I '])
  return tab
}

test('an answer that the network cuts is whole once that is back, with no reload', async () => {
  const tab = await openMidAnswer('list')
  await tab.connect(false)
  await tab.page.evaluate(() => cut())
  await expect
    .poll(() => tab.texts('header holdpost-status >>> [part~=badge]').then(String))
    .toContain('Offline')
  await tab.shows('.answer[aria-busy=true]', ['I '])
  await tab.connect(true)
  await tab.shows(ENDED, [expect.stringMatching(/^I propose to make .* until you approve\.$/)])
  await tab.shows(part('approve'), ['Approve'])
})

test('Stop ends an answer for good, it proposes nothing, and the chat goes on', async () => {
  const tab = await openMidAnswer('list')
  await tab.page.evaluate(() => Object.assign(window, { isMended: true }) && undefined)
  await doubleClick(tab.page, '[name=stop]')
  await tab.shows(ENDED, ['I  (Stopped)'])
  await tab.say('hello')
  await tab.shows(ENDED, ['I  (Stopped)', HELP])
  await tab.page.reload()
  await tab.shows(ENDED, ['I  (Stopped)', HELP])
  expect([await tab.texts(part('proposal')), await tab.texts('[name=stop]')]).toEqual([[], []])
})

async function openProposal() {
  const opened = await openPlan()
  await opened.tab.say('list the facts')
  await opened.tab.page.waitForSelector(part('approve'))
  return opened
}

test('an approved proposal keeps a line that was saved since, and one that is being typed', async () => {
  const { api, tab, approve } = await openProposal()
  await tab.save(`Saved later\n${TEXT}`)
  await tab.showsState('Committed')
  await tab.fill('text', `Typed later\nSaved later\n${TEXT}`)
  await tab.shows(part('outdated'), [expect.stringContaining('You have changed this')])
  await approve()
  await tab.showsText(`Typed later\nSaved later\n${LISTED}`)
  await expect.poll(() => api.stored('plan')).toEqual({ text: `Saved later\n${LISTED}`, revision: '"3"' })
  await tab.click('[name=save]')
  await tab.showsState('Committed')
  expect(await api.stored('plan')).toEqual({ text: `Typed later\nSaved later\n${LISTED}`, revision: '"4"' })
})

test('a proposal that overlaps the person’s words asks at once, by the true names, and hides nothing', async () => {
  const { api, tab, approve } = await openProposal()
  await tab.save(`${TEXT}\nSaved later`)
  await tab.showsState('Committed')
  await approve()
  await tab.shows('pierce/dialog h2', ['The proposal overlaps your changes'])
  await tab.showsText(`${TEXT}\nSaved later`)
  const [words] = await tab.texts('pierce/dialog')
  expect(words).toMatch(/Proposed.*Yours/s)
  expect(words).not.toMatch(/\b(mine|theirs)\b/i)
  await tab.click(part('theirs'))
  await tab.showsQueue([])
  expect(await api.stored('plan')).toEqual({ text: `${TEXT}\nSaved later`, revision: '"2"' })
})

test('a proposal for a document that was deleted since says so', async () => {
  const { tab } = await openProposal()
  tab.page.on('dialog', (dialog) => dialog.accept())
  await tab.click('[name=delete]')
  await tab.shows(part('outdated'), [expect.stringContaining('You have deleted this')])
})

test('"Approved" does not stand above the next proposal', async () => {
  const { tab, approve } = await openProposal()
  await approve()
  await tab.say('title')
  await tab.shows(part('approve'), ['Approve'])
  expect((await tab.texts('holdpost-proposals >>> section')).join()).not.toContain('Approved')
})
