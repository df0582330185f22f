import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { part } from '../ui/shadow.js'
import { shareWorkbench } from './device.js'

const setUp = shareWorkbench()

test('imports files with a BOM, CRLF, accents or nothing in them, and names the fault of the rest', async () => {
  const { api, openDevice } = setUp()
  const tab = await openDevice()
  await tab.importFiles({
    'bom.md': '\ufeff# With a mark\nbody',
    'windows-1252.txt': Buffer.from('café', 'latin1'),
    'crlf.md': '# From Windows\r\n\r\none\r\ntwo\r\n',
    'utf-16.txt': Buffer.from('\ufeffwide', 'utf16le'),
    'utf-16-bare.txt': Buffer.from('wide', 'utf16le'),
    'Đường 文档.v2.txt': 'Crème brûlée, Tiếng Việt, 中文 🙂',
    'huge.txt': 'x'.repeat(10_000_001),
    'empty.txt': '',
  })
  await tab.shows('.import .note', ['Files put in the outbox: 4 of 8'])
  await tab.shows('.import p', [
    'windows-1252.txt is not UTF-8. Save it as UTF-8 and import it again.',
    'utf-16.txt is not UTF-8. Save it as UTF-8 and import it again.',
    'utf-16-bare.txt has NUL bytes, so it is binary or UTF-16. Save it as UTF-8 text.',
    'huge.txt is larger than 10 MB.',
  ])
  await tab.showsLedger(Array(4).fill('Committed'))
  await tab.shows(part('receipt', ' .label'), ['empty', 'Đường 文档.v2', 'From Windows', 'With a mark'])
  const documents = await Promise.all(
    (await api.get('documents')).map(({ id }) => api.get(`documents/${id}`)),
  )
  expect(Object.fromEntries(documents.map(({ title, text }) => [title, text]))).toEqual({
    'With a mark': '# With a mark\nbody',
    'From Windows': '# From Windows\n\none\ntwo\n',
    'Đường 文档.v2': 'Crème brûlée, Tiếng Việt, 中文 🙂',
    empty: '',
  })
})

test('a task finds what was saved before it, and has one result though its reply is lost', async () => {
  const { api, openDevice } = setUp()
  await api.put('unrelated', 'nothing here')
  const tab = await openDevice()
  await tab.connect(false)
  await tab.create('Trip', 'First line\nĐường Lê Lợi, at noon')
  await tab.fill('query', 'duong noon')
  await tab.page.keyboard.press('Enter')
  await tab.shows('.tasks li', ['duong noonWaitingWaits for: Trip'])
  await tab.shows(part('operation', ' .detail'), [
    expect.any(String),
    expect.stringContaining('Waits for another'),
  ])
  await tab.connect(true)
  await tab.shows('.tasks li', ['duong noonCommittedTrip Đường Lê Lợi, at noon'])

  await tab.setFault('lose-replies')
  await tab.fill('query', 'zebra')
  await tab.page.keyboard.press('Enter')
  await until(async () => (await api.get('tasks')).length === 2)
  // A list that may hold the unconfirmed task is not shown until its receipt, so it is never there twice.
  await api.send('POST', 'tasks', { query: 'nothing' })
  await tab.page.reload()
  await tab.shows('.tasks h3', ['zebra', 'duong noon'])
  await tab.setFault('none')
  await tab.shows('.tasks h3', ['nothing', 'zebra', 'duong noon'])
  await tab.shows('.tasks li:nth-child(2)', ['zebraCommittedNo document matches.'])
  expect(await api.get('tasks')).toHaveLength(3)
})

test('a document that was never saved is listed as a draft after a reload', async () => {
  const { workbench, openDevice } = setUp()
  const tab = await openDevice()
  await tab.click('[name=new]')
  await tab.fill('title', 'Half a thought')
  await tab.shows('nav a', ['Half a thoughtDraft'])
  await tab.page.goto(workbench.url)
  await tab.click('nav a')
  expect(await tab.value('title')).toBe('Half a thought')
})

test('typing in two tabs at once keeps both texts, and offers the choice', async () => {
  const { api, openDevice } = setUp()
  await api.put('plan', 'base')
  const first = await openDevice()
  await first.open('plan')
  await first.showsText('base')
  const second = await first.openBusyTab()
  await second.open('plan')
  await second.showsText('base')
  await first.page.bringToFront()
  await first.fill('text', 'from the first tab')
  await first.shows('nav a', ['planDraft'])
  await second.page.evaluate(() => {
    document.querySelector('[name=text]').focus()
    document.querySelector('[name=text]').select()
    document.execCommand('insertText', false, 'from the second tab')
  })

  await second.page.bringToFront()
  await second.click('[name=clash]')
  await second.shows(part('value'), ['base', 'from the second tab', 'from the first tab'])
  await second.click(part('theirs'))
  await second.showsText('from the first tab')
  await second.shows('.notice', [])
})
