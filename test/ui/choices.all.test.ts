import { describe, expect, test } from 'vitest'
import { LANGUAGES, sharePage, speak } from './rig.js'
import { axeViolations, click, part, screenshot, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const inDialog = (selector: string) => `pierce/dialog[open] ${selector}`
const BASE = { title: 'Plan', text: 'old' }

describe.each(LANGUAGES)('in $language', ({ language, strings }) => {
  async function openPanel() {
    const { page, server } = await open()
    await speak(page, language)
    await page.evaluate(() => {
      window.photo = async (colour) => {
        const pen = new OffscreenCanvas(400, 300).getContext('2d')
        pen.fillStyle = colour
        pen.fillRect(0, 0, 400, 300)
        return new File([await pen.canvas.convertToBlob()], 'image.png', { type: 'image/png' })
      }
      window.addPhoto = async (id, colour) =>
        outbox.submit({
          ...{ entityId: `photos/${id}`, method: 'POST', url: `/notes/${id}/photos` },
          ...{ body: await photo(colour), meta: { name: 'image.png' } },
        })
    })
    return {
      page,
      server,
      seed: (value) => server.records.set('/notes/1', { body: JSON.stringify(value), revision: 2 }),
      stored: () => JSON.parse(server.records.get('/notes/1')?.body ?? 'null'),
      said: (selector: string) => expect.poll(() => texts(page, selector)),
      shot: (name: string) => screenshot(page, `${name}-${language}`),
      save: (body, more = {}) =>
        page.evaluate((body, more) => save(1, body, more), body, {
          baseRevision: '"1"',
          baseValue: BASE,
          ...more,
        }),
      /** The colour in the middle of the dialog's picture. */
      colour: () =>
        expect.poll(() =>
          page.$$eval(part('picture'), ([canvas]) =>
            canvas?.getContext('2d').getImageData(9, 9, 1, 1).data.join(),
          ),
        ),
    }
  }

  test("a delete's review shows what would be lost, though its base has the same value", async () => {
    const { page, seed, save, said, shot } = await openPanel()
    seed(BASE)
    await save(null, { method: 'DELETE' })
    await click(page, part('review'))
    await said(inDialog(':is(h3, dt, dd)')).toEqual([
      'title',
      strings.theirs,
      'Plan',
      'text',
      strings.theirs,
      'old',
    ])
    await shot('delete')
  })

  test('changes of different fields can both be kept, and that is offered first', async () => {
    const { page, seed, save, stored, said, shot } = await openPanel()
    seed({ ...BASE, title: 'Theirs', updatedAt: 2 })
    await save({ ...BASE, text: 'mine', updatedAt: 1 }, { baseValue: { ...BASE, updatedAt: 1 } })
    await click(page, part('review'))
    const { later, edit, keepBoth, takeTheirs, keepMine } = strings
    await said(inDialog('button')).toEqual([later, edit, keepBoth, takeTheirs, keepMine])
    expect(await axeViolations(page)).toEqual([])
    await shot('both')
    await click(page, part('both'))
    await expect.poll(stored).toEqual({ title: 'Theirs', text: 'mine', updatedAt: 2 })
  })

  test('Enter adds no line to a field of one line, and both cannot be kept where they overlap', async () => {
    const { page, seed, save, stored, said } = await openPanel()
    seed({ title: 'Theirs', text: 'a\nb' })
    await save({ title: 'Mine', text: 'old' })
    await click(page, part('review'))
    await said(part('mine')).toHaveLength(1)
    expect(await texts(page, part('both'))).toEqual([])
    await click(page, part('edit'))
    for (const input of await page.$$(part('input'))) {
      await input.evaluate((box) => box.setSelectionRange(99, 99))
      await input.type('\n!')
    }
    await click(page, part('use-edited'))
    await expect.poll(stored).toEqual({ title: 'Mine!', text: 'a\nb\n!' })
  })

  test('the same change from two browsers needs no review, whatever status says so', async () => {
    const { page, server, seed, save, said } = await openPanel()
    seed({ ...BASE, text: 'same' })
    server.onWrite = ({ headers }) =>
      headers['if-match'] === '"1"' ? Response.json({}, { status: 409 }) : undefined
    await save({ ...BASE, text: 'same' })
    await said(part('receipt', ' .chip')).toContain(strings.committed)
    expect(await page.evaluate(() => outbox.list())).toEqual([])
  })

  test('cancelling the save that creates a record says so, and Save sends it again', async () => {
    const { page, server, said, shot } = await openPanel()
    await page.evaluate(async () => {
      outbox.pause()
      window.id = outbox.newId()
      window.draft = outbox.draft(`note/${id}`)
      window.create = () => draft.submit({ method: 'POST', url: '/notes', creates: id })
      await draft.set({ text: 'one' })
      await create()
      await addPhoto(id, 'red')
      for (const text of ['two', 'three']) {
        await draft.set({ text })
        await draft.submit({ method: 'PUT', url: `/notes/${id}` })
      }
    })
    await said(part('operation')).toHaveLength(4)
    await click(page, part('cancel'))
    const { cancelCreates, cancelBound, cancelDependants, newItem } = strings
    await said(part('consequence', ' > p')).toEqual([cancelCreates, cancelBound, cancelDependants])
    await said(inDialog('li')).toEqual([`#3 note/${newItem}`, `#4 note/${newItem}`, 'image.png'])
    await shot('cancel-create')
    await click(page, part('confirm'))
    await said(part('operation', ' .label')).toEqual(['image.png'])
    await said(part('message')).toEqual([`#1 note/${newItem}: ${strings.cancelDone}`])

    await page.evaluate(() => create().then(() => outbox.resume()))
    await said(part('message')).toEqual([''])
    await expect.poll(() => server.effects[0]).toMatchObject({ url: '/notes', body: '{"text":"three"}' })
    await expect.poll(() => server.effects[1]?.url).toBe('/notes/1/photos')
  })

  test('discarding a rejected create warns of its photos, which can be seen and saved', async () => {
    const { page, server, said, shot, colour } = await openPanel()
    server.onWrite = () => Response.json({ detail: 'No such site.' }, { status: 422 })
    await page.evaluate(async () => {
      const id = outbox.newId()
      const draft = outbox.draft(`note/${id}`)
      await draft.set({ text: 'one' })
      await draft.submit({ method: 'POST', url: '/notes', creates: id, meta: { name: '  ' } })
      for (const colour of ['red', 'blue']) await addPhoto(id, colour)
    })
    await said(part('operation', ' .label')).toEqual([strings.untitled, 'image.png', 'image.png'])
    await click(page, part('review'))
    await click(page, part('theirs'))
    await said(part('consequence', ' :is(p, li)')).toEqual([
      strings.discardCreates,
      '#2 image.png',
      '#3 image.png',
    ])
    expect(await axeViolations(page)).toEqual([])
    await shot('discard')
    await click(page, part('back'))
    await click(page, part('theirs'))
    await click(page, part('confirm'))
    await said(part('operation', ' .label')).toEqual(['image.png', 'image.png'])
    expect(await page.evaluate(() => outbox.drafts())).toEqual([])

    await click(page, part('review'))
    await colour().toBe('255,0,0,255')
    expect(await axeViolations(page)).toEqual([])
    await shot('photo')
    expect(await savedBytes(page)).toEqual(await bytesOfPhoto(page, 'red'))
  })

  test.each(['form', 'upload'])('the file of a rejected %s can be seen and saved', async (kind) => {
    const { page, server, colour } = await openPanel()
    server.onWrite = () => new Response(null, { status: 400 })
    await page.evaluate(async (kind) => {
      const file = await photo('blue')
      const body = new FormData()
      body.append('photo', file)
      if (kind === 'form') return save(1, body)
      panel.outbox = createOutbox({ name: 'files', user: null, capabilities: [uploads] })
      return upload(panel.outbox, { url: '/files', file, chunkBytes: 500 })
    }, kind)
    await click(page, part('review'))
    await colour().toBe('0,0,255,255')
    expect(await texts(page, part('explanation'))).toEqual(['HTTP 400'])
    expect(await savedBytes(page)).toEqual(await bytesOfPhoto(page, 'blue'))
  })

  test("photos of one name can be told apart, and say that they wait for a proxy's 413", async () => {
    const { page, server, said, shot, colour } = await openPanel()
    const headers = { 'content-type': 'text/html' }
    server.onWrite = () => new Response('<html><h1>413</h1></html>', { status: 413, headers })
    await page.evaluate(async () => {
      for (const colour of ['red', 'blue', 'black', 'white', 'gray']) await addPhoto(1, colour)
    })
    await said(part('operation', ' .detail')).toEqual([
      `${strings.rejectedTitle} · ${strings.tooLarge}`,
      ...Array(4).fill(expect.stringContaining(`${strings.waits.review} · #1`)),
    ])
    const numbers = await page.$$eval(part('operation', ' .label'), (labels) =>
      labels.map((label) => getComputedStyle(label, '::before').content),
    )
    expect(numbers).toEqual(['"#1"', '"#2"', '"#3"', '"#4"', '"#5"'])
    await shot('rows')
    await click(page, part('cancel'))
    await colour().toBe('0,0,255,255')
    await shot('cancel-photo')
    await click(page, part('keep'))
    await click(page, part('review'))
    await said(inDialog('#help')).toEqual([expect.stringContaining(strings.tooLarge)])
  })

  test('what only waits for the import is not cancelled with the upload', async () => {
    const { page, said } = await openPanel()
    await page.evaluate(async () => {
      const files = createOutbox({ name: 'files', user: null, capabilities: [uploads] })
      files.pause()
      panel.outbox = files
      const post = (entityId, more) => files.submit({ entityId, method: 'POST', url: '/jobs', ...more })
      const { fileUrl } = await upload(files, { url: '/files', file: new Blob(['text']) })
      const { operationId } = await post('import', { body: { fileUrl } })
      await post('search', { dependsOn: operationId })
    })
    await said(part('operation')).toHaveLength(3)
    await click(page, part('cancel'))
    await click(page, part('confirm'))
    await said(part('message')).toEqual([expect.stringContaining(strings.cancelDone)])
    await said(part('operation', ' .label')).toEqual(['search'])
  })

  test.each(['confirm', 'lesser'])(
    'cancelling an upload takes its import along, or not (%s)',
    async (choice) => {
      const { page, server, said, shot } = await openPanel()
      const headers = { 'tus-resumable': '1.0.0', location: '/files/1' }
      server.onWrite = ({ method }) =>
        method === 'POST' ? new Response(null, { status: 201, headers }) : 'hang'
      await page.evaluate(async () => {
        panel.outbox = createOutbox({ name: 'files', user: null, capabilities: [uploads] })
        const file = new File([new Uint8Array(5000)], 'big.txt')
        const { fileUrl } = await upload(panel.outbox, { url: '/files', file, chunkBytes: 2000 })
        await panel.outbox.submit({
          entityId: 'import/1',
          method: 'POST',
          url: '/imports',
          body: { fileUrl },
        })
      })
      await expect.poll(() => server.requests.some(({ method }) => method === 'PATCH')).toBe(true)
      await said(part('operation')).toHaveLength(2)
      await click(page, part('cancel'))
      await said(part('consequence', ' :is(p, li)')).toEqual([strings.cancelBound, 'import/1'])
      await shot('cancel-upload')
      await click(page, part(choice))
      if (choice === 'confirm')
        return said(part('receipt', ' .chip')).toEqual(Array(2).fill(strings.cancelled))
      await click(page, part('review'))
      await said(part('value')).toEqual([strings.newItem])
    },
  )
})

/** Presses "Save the file", and reads what the browser was given to download. */
async function savedBytes(page) {
  await page.evaluate(() => {
    window.saved = new Promise((resolve) => {
      HTMLAnchorElement.prototype.click = function () {
        resolve({ name: this.download, response: fetch(this.href) })
      }
    })
  })
  await click(page, part('save-file'))
  return page.evaluate(async () => {
    const { name, response } = await saved
    return [name, ...new Uint8Array(await (await response).arrayBuffer())]
  })
}

function bytesOfPhoto(page, colour: string) {
  return page.evaluate(async (colour) => {
    const file = await photo(colour)
    return [file.name, ...new Uint8Array(await file.arrayBuffer())]
  }, colour)
}
