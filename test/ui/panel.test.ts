import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { sharePage } from './rig.js'
import { click, focused, part, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const LABELS = part('operation', ' .label')
const notes = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, index) => `note/${from + index}`)
const queueUp = (page, count: number) =>
  page.evaluate(async (count) => {
    outbox.pause()
    await Promise.all(Array.from({ length: count }, (_, id) => save(id)))
  }, count)

test('shows the next retry, and "Retry now" skips the wait', async () => {
  const { server, page } = await open()
  server.onWrite = () => new Response(null, { status: 503 })
  await page.evaluate(() => save(1))
  await expect
    .poll(() => texts(page, part('operation', ' .detail')))
    .toEqual([expect.stringMatching(/Next retry in \d+ minutes · Failed attempts: 1/)])
  server.onWrite = () => undefined
  await click(page, part('retry'))
  await expect.poll(() => texts(page, part('receipt', ' .chip'))).toEqual(['Committed'])
  await expect.poll(() => texts(page, LABELS)).toEqual([])
})

test('pages through a long queue, and shows the progress of its drain', async () => {
  const { server, page } = await open()
  await queueUp(page, 60)
  for (const [button, labels] of [
    ['next', notes(25, 50)],
    ['next', notes(50, 60)],
    ['previous', notes(25, 50)],
  ]) {
    await click(page, part(button))
    await expect.poll(() => texts(page, LABELS)).toEqual(labels)
  }

  server.onWrite = ({ url }) => (url === '/notes/3' ? 'hang' : undefined)
  await page.evaluate(() => outbox.resume())
  await expect.poll(() => texts(page, 'pierce/.progress')).toEqual(['59 of 60 done'])
  await expect.poll(() => texts(page, LABELS)).toEqual(['note/3'])
  await expect.poll(() => texts(page, part('receipt', ' .label'))).toEqual(notes(40, 60).reverse())
  await click(page, part('more'))
  await expect.poll(() => texts(page, part('receipt'))).toHaveLength(40)
})

test('a review far down the queue is shown first', async () => {
  const { server, page } = await open()
  server.onWrite = ({ url }) => (url === '/notes/29' ? new Response(null, { status: 422 }) : 'hang')
  await page.evaluate(async () => {
    const { operationId: dependsOn } = await save(0)
    await Promise.all(Array.from({ length: 28 }, (_, id) => save(id + 1, {}, { dependsOn })))
    await save(29)
  })
  await expect.poll(() => texts(page, LABELS)).toEqual(['note/29', ...notes(0, 25)])
})

test('cancels by keyboard, keeps the focus through a redraw, and says what happened', async () => {
  const { page } = await open()
  await queueUp(page, 2)
  await expect.poll(() => texts(page, LABELS)).toEqual(notes(0, 2))
  await until(() =>
    page.keyboard.press('Tab').then(async () => (await focused(page)) === 'cancel: Cancel: note/1'),
  )
  await page.evaluate(() => save(2))
  await expect.poll(() => texts(page, LABELS)).toEqual(notes(0, 3))
  await page.keyboard.press('Enter')
  await expect.poll(() => focused(page)).toBe('h2: Cancel this change?')
  await page.keyboard.press('Escape')
  expect(await focused(page)).toBe('cancel: Cancel: note/1')
  await expect.poll(() => page.$$('pierce/dialog h2')).toEqual([])
  await page.keyboard.press('Enter')
  await expect.poll(() => focused(page)).toBe('h2: Cancel this change?')
  for (const key of ['Enter', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key)
  await expect.poll(() => texts(page, LABELS)).toEqual(['note/0', 'note/2'])
  await expect
    .poll(() => texts(page, part('message', '[role=status]')))
    .toEqual(['#2 note/1: Cancelled. It did not take effect.'])
  expect(await focused(page)).toBe('h2: Outbox')
})

test('does not claim a cancel of what may have been sent, nor does the ledger', async () => {
  const { server, page } = await open()
  server.onWrite = () => 'lose'
  await page.evaluate(() => save(1))
  await until(() => page.evaluate(async () => (await outbox.list())[0].retryCount))
  await click(page, part('cancel'))
  await expect.poll(() => texts(page, 'pierce/#help')).toEqual([expect.stringContaining('too late')])
  await click(page, part('confirm'))
  await expect
    .poll(() => texts(page, part('message', '[role=status]')))
    .toEqual([expect.stringContaining('not confirmed')])
  await click(page, part('review'))
  await click(page, part('theirs'))
  await expect
    .poll(() => texts(page, part('receipt', ' .detail')))
    .toEqual([expect.stringContaining('It may have taken effect')])
})

test('exports the whole queue with its bodies, and the ledger', async () => {
  const { page } = await open()
  await page.evaluate(async () => outbox.settled((await save('done')).operationId))
  await queueUp(page, 30)
  await page.evaluate(async () => {
    await save('bytes', new Uint8Array([0, 255]))
    const { createObjectURL } = URL
    URL.createObjectURL = (blob) => {
      window.exported = blob
      return createObjectURL(blob)
    }
  })
  await click(page, part('export'))
  const { operations, receipts } = JSON.parse(await until(() => page.evaluate(() => window.exported?.text())))
  expect(operations.map(({ body }) => body)).toEqual([
    ...Array(30).fill('{"text":"mine"}'),
    { base64: 'AP8=' },
  ])
  expect(receipts).toMatchObject([{ entityId: 'note/done', outcome: 'committed' }])
})

test('the badge announces a change of phase, and not every count', async () => {
  const { page } = await open()
  const read = () =>
    page.evaluate(() => [...badge.shadowRoot.firstChild.children].map((node) => node.textContent))
  await expect.poll(read).toEqual(['Nothing waiting', ''])
  await queueUp(page, 1)
  await expect.poll(read).toEqual(['Paused · 1 waiting', 'Paused · 1 waiting'])
  await page.evaluate(() => save(2))
  await expect.poll(read).toEqual(['Paused · 2 waiting', 'Paused · 1 waiting'])
  await page.evaluate(() => outbox.resume())
  await expect.poll(read).toEqual(['Nothing waiting', 'Nothing waiting'])
  expect(await page.evaluate(() => panel.shadowRoot.querySelector('.unseen').textContent)).toBe('')
})

test('takes strings, labels and a theme, and goes on after it is moved', async () => {
  const { page } = await open()
  await queueUp(page, 1)
  await page.evaluate(() => {
    badge.strings = vi
    panel.strings = { ...zh, outbox: 'Unsent' }
    panel.labelOf = ({ entityId }) => entityId.toUpperCase()
    document.body.style.setProperty('--holdpost-surface', 'rgb(1, 2, 3)')
    document.head.appendChild(document.createElement('style')).textContent =
      '::part(export), ::part(ledger) { display: none }'
    document.body.append(panel)
    return save(1)
  })
  await expect.poll(() => texts(page, LABELS)).toEqual(['NOTE/0', 'NOTE/1'])
  await expect
    .poll(() => texts(page, part('badge')))
    .toEqual(['Đã tạm dừng · 2 đang chờ', '已暂停 · 2 项等待中'])
  expect(await texts(page, 'pierce/h2, h3, .panel > .actions button')).toEqual(['Unsent', '立即重试', '队列'])
  expect(
    await page.$eval(part('panel'), (node) => [node.lang, getComputedStyle(node).backgroundColor]),
  ).toEqual(['zh-Hans', 'rgb(1, 2, 3)'])
})

test('shows how many bytes of an upload have gone', async () => {
  const { page, server } = await open()
  const tus = (status, headers) =>
    new Response(null, { status, headers: { 'tus-resumable': '1.0.0', ...headers } })
  server.onWrite = ({ method, headers }) => {
    if (method === 'POST') return tus(201, { location: '/files/1' })
    return headers['upload-offset'] === '0' ? tus(204, { 'upload-offset': '2000' }) : 'hang'
  }
  await page.evaluate(() => {
    panel.outbox = createOutbox({ name: 'files', user: null, capabilities: [uploads] })
    return upload(panel.outbox, { url: '/files', file: new Blob([new Uint8Array(5000)]), chunkBytes: 2000 })
  })
  await expect.poll(() => texts(page, part('operation', ' .progress'))).toEqual(['2 kB of 5 kB'])
  expect(await page.$eval(part('upload'), (bar) => bar.position)).toBe(0.4)
})
