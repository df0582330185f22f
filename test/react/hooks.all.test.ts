import { readFileSync } from 'node:fs'
import { createOutbox } from 'holdpost'
import { createElement } from 'react'
import { renderToString } from 'react-dom/server'
import { describe, expect, test } from 'vitest'
import { until } from '../support/until.js'
import { sharePage } from '../ui/rig.js'
import { texts } from '../ui/shadow.js'
import { EveryHook } from './components.js'

// The page renders everything under StrictMode, in React's development build.
const open = sharePage(new URL('page.tsx', import.meta.url))

const shows = (page, selector: string, ...expected: string[]) =>
  expect.poll(() => texts(page, selector)).toEqual(expected)
const renders = (page) => page.evaluate(() => rendered)
/** What a person saw, in order. */
const seen = async (page, name: string): Promise<string[]> =>
  (await renders(page))[name].filter((text, index, all) => text !== all[index - 1])

test('renders on a server, and hydrates without a mismatch over a stored queue', async () => {
  await import('holdpost/ui')
  const html = renderToString(
    createElement(EveryHook, { outbox: createOutbox({ name: 'server', user: null }) }),
  )
  expect(html).toBe('<output>0 - - - - - - none none</output>')
  const { server, page } = await open()
  server.records.set('/list', { body: '[]', revision: 1 })
  await page.evaluate(async (html) => {
    outbox.pause()
    await save(1, 'mine')
    hydrate(html)
  }, html)
  await shows(page, 'output', '1 1 0 0 mine mine waiting server server')
})

describe('useEntity', () => {
  test('never shows the bare data over an edit, nor one entity as another', async () => {
    const { page } = await open()
    await page.evaluate(async () => {
      outbox.pause()
      await save(1, 'mine')
      show(['Entity', { id: 1, name: 'view' }])
    })
    await shows(page, '#view', 'mine waiting')
    await page.evaluate(() => show(['Entity', { id: 1, name: 'view', text: 'a stale read' }]))
    await page.evaluate(() => show(['Entity', { id: 2, name: 'view' }]))
    await shows(page, '#view', 'server committed')
    expect(await seen(page, 'view')).toEqual(['loading', 'mine waiting', 'loading', 'server committed'])
  })

  test('follows an entity from its local id to the server’s', async () => {
    const { page } = await open()
    const { createdId } = await page.evaluate(async () => {
      const id = outbox.newId()
      show(['Entity', { id, name: 'view', text: '' }])
      const create = {
        entityId: `note/${id}`,
        method: 'POST',
        url: '/notes',
        body: { text: 'new' },
        creates: id,
      }
      return outbox.settled((await outbox.submit(create)).operationId)
    })
    await shows(page, '#view', 'new committed')
    await page.evaluate((id) => save(id, 'renamed'), createdId)
    await shows(page, '#view', 'renamed committed')
  })

  test('gives a failed read to the error boundary', async () => {
    const { page } = await open()
    await page.evaluate(() => outbox.close().then(() => show(['Entity', { id: 1 }])))
    await shows(page, '#error', 'closed')
  })
})

test('a change to one entity renders only its subscribers', async () => {
  const { page } = await open()
  await page.evaluate(() =>
    show(['Entity', { id: 1 }], ['Entity', { id: 2 }], ['Lane', { id: 2 }], ['Editor', { id: 2 }], ['List']),
  )
  const same = 'server committed'
  await shows(page, 'p', same, same, '0', 'server', same, same, same)
  const before = await renders(page)
  await page.evaluate(() => save(1, 'mine'))
  await shows(page, '#entity-1, #row-1', 'mine committed', 'mine committed')
  const after = await renders(page)
  expect(
    Object.keys(after)
      .filter((name) => after[name].length > before[name].length)
      .sort(),
  ).toEqual(['entity-1', 'row-1'])
})

test('useList shows creates and deletes, and rolls them back on a cancel', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    outbox.pause()
    show(['List'])
    await save(4, 'new')
    await outbox.submit({ entityId: 'note/2', method: 'DELETE', url: '/notes/2' })
  })
  await shows(page, 'p', 'server committed', 'server committed', 'new waiting')
  await page.evaluate(async () => {
    for (const { operationId } of await outbox.list()) await outbox.cancel(operationId)
  })
  await shows(page, 'p', ...Array(3).fill('server committed'))
})

describe('useDraft', () => {
  async function openEditor() {
    const rig = await open()
    await rig.page.evaluate(() => show(['Editor', { id: 1 }]))
    await (await rig.page.waitForSelector('input')).focus()
    await rig.page.keyboard.press('End')
    return rig
  }
  const stored = (page) => page.evaluate(async () => (await outbox.drafts())[0]?.value.text)

  test('keeps the caret while typing in the middle, and never steps back', async () => {
    const { page } = await openEditor()
    const typed = 'the quick brown fox jumps over the lazy dog '
    await page.$eval('input', (input) => input.setSelectionRange(3, 3))
    await page.keyboard.type(typed)
    await expect.poll(() => stored(page)).toBe(`ser${typed}ver`)
    const steps = Array.from({ length: typed.length + 1 }, (_, length) => `ser${typed.slice(0, length)}ver`)
    expect(await seen(page, 'editor-1')).toEqual(['undefined', ...steps])
  })

  test('takes a refetch when it is clean, and leaves edits alone', async () => {
    const { page } = await openEditor()
    await page.evaluate(() => show(['Editor', { id: 1, text: 'second', baseRevision: '"2"' }]))
    await shows(page, 'p', 'second')
    await page.keyboard.type('!')
    await page.evaluate(() => show(['Editor', { id: 1, text: 'third', baseRevision: '"3"' }]))
    await expect
      .poll(() => page.evaluate(() => outbox.draft('note/1').get()))
      .toMatchObject({ value: { text: 'second!' }, baseRevision: '"2"' })
    await page.evaluate(() => draft.discard())
    expect(await seen(page, 'editor-1')).toEqual(['undefined', 'server', 'second', 'second!', 'third'])
  })

  test('submits the value at the call, once, and keeps what is typed after it', async () => {
    const { server, page } = await openEditor()
    server.records.set('/notes/1', { body: '{}', revision: 1 })
    await page.evaluate(async () => {
      const request = { method: 'PUT', url: '/notes/1' }
      draft.set({ text: 'saved' })
      const submits = [draft.submit(request), draft.submit(request)]
      draft.set({ text: 'saved, and more' })
      for (const { operationId } of await Promise.all(submits)) await outbox.settled(operationId)
    })
    expect(server.effects.map(({ body }) => body)).toEqual(['{"text":"saved"}'])
    await shows(page, 'p', 'saved, and more')
  })

  test('an old read from a cache does not undo a committed save', async () => {
    const { server, page } = await openEditor()
    server.records.set('/notes/1', { body: '{}', revision: 1 })
    await page.evaluate(async () => {
      const fetchedAt = Date.now()
      draft.set({ text: 'saved' })
      await outbox.settled((await draft.submit({ method: 'PUT', url: '/notes/1' })).operationId)
      show()
      const { now } = Date
      Date.now = () => now() + 3_600_000
      show(['Editor', { id: 1, fetchedAt }])
    })
    await page.waitForSelector('input')
    await shows(page, 'p', 'saved')
  })

  test('follows another tab', async () => {
    const { page, openTab } = await openEditor()
    const other = await openTab()
    await other.evaluate(() => show(['Editor', { id: 1 }]))
    await other.waitForSelector('input')
    await other.evaluate(() => draft.set({ text: 'from the other tab' }))
    await shows(page, 'p', 'from the other tab')
    await page.evaluate(() => draft.set({ text: 'and back' }))
    await shows(other, 'p', 'and back')
    expect(await page.evaluate(() => draft.clashes)).toEqual([])
  })

  test('keeps a value that could not be stored on screen, and never submits an older one', async () => {
    const { page } = await openEditor()
    const outcomes = await page.evaluate(async () => {
      outbox.pause()
      const submit = () =>
        draft.submit({ method: 'PUT', url: '/notes/1' }).then(
          () => 'submitted',
          (error) => error.code,
        )
      draft.set({ text: 'unstorable', callback() {} })
      return [await submit(), await submit(), await outbox.list()]
    })
    expect(outcomes).toEqual(['invalid_input', 'invalid_input', []])
    await shows(page, 'p', 'unstorable')
    expect(await page.evaluate(() => draft.error.code)).toBe('invalid_input')
    await page.keyboard.type('!')
    await until(() => page.evaluate(() => !draft.error))
  })
})

describe('useReadEntity', () => {
  const reads = (server, path: string) => server.requests.filter(({ url }) => url === path).length

  test('reads once, shows the device’s data first after a reload, and never one entity as another', async () => {
    const { server, page } = await open()
    server.records.set('/notes/1', { body: '{"text":"first"}', revision: 1 })
    await page.evaluate(() => show(['Read', { id: 1 }]))
    await shows(page, 'p', 'first server')
    expect(reads(server, '/notes/1')).toBe(1)

    server.records.set('/notes/1', { body: '{"text":"second"}', revision: 2 })
    await page.reload()
    await page.evaluate(() => show(['Read', { id: 1 }]))
    await shows(page, 'p', 'second server')
    await page.evaluate(() => show(['Read', { id: 2 }]))
    await shows(page, 'p', 'undefined server')
    const frames = await seen(page, 'read')
    expect(frames.slice(0, 2)).toEqual(['undefined none', 'first device'])
    expect(frames[frames.indexOf('second server') + 1]).toBe('undefined none')
  })

  test('calls the load of the latest render, and no render makes a request', async () => {
    const { page } = await open()
    await page.evaluate(() => show(['Loaded', { text: 'first' }]))
    await shows(page, 'p', 'first')
    await page.evaluate(() => show(['Loaded', { text: 'second' }]))
    await page.evaluate(() => show(['Loaded', { text: 'third' }]))
    await page.evaluate(() => read.refresh())
    await shows(page, 'p', 'third')
    expect(await page.evaluate(() => loads)).toEqual(['first', 'third'])
  })
})

describe('the TanStack Query recipe', () => {
  test('is the one in the docs', () => {
    const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8')
    expect(read('../../docs/react.md')).toContain(read('tanstack-recipe.ts'))
  })

  test.each([
    ['a stale read, then the receipt', false],
    ['a read that has the edit, then the receipt', true],
  ])('neither flickers nor counts twice with %s', async (_order, readHasEdit) => {
    const { server, page } = await open()
    const setCount = (count: number) =>
      server.records.set('/counters/1', { body: JSON.stringify({ count }), revision: count })
    setCount(5)
    await page.evaluate(() => show(['Counter']))
    await shows(page, 'p', '5 committed')

    let reply: (response: Response) => void
    server.onWrite = () => new Promise((resolve) => (reply = resolve))
    await page.evaluate(() => increment())
    await until(() => reply)
    if (readHasEdit) setCount(6)
    await page.evaluate(() => client.refetchQueries())
    await shows(page, 'p', '6 sending')

    // Someone else has added ten, which only the refetch after the receipt can bring.
    setCount(16)
    reply(new Response(null, { status: 204, headers: { etag: '"6"' } }))
    await shows(page, 'p', '16 committed')
    const counts = (await seen(page, 'counter')).map((text) => text.split(' ')[0])
    expect(counts.filter((count, index) => count !== counts[index - 1])).toEqual(['loading', '5', '6', '16'])
  })
})
