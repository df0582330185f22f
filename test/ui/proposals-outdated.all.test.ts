import { describe, expect, test } from 'vitest'
import { LANGUAGES, sharePage, speak } from './rig.js'
import { axeViolations, click, part, replaceText, screenshot, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const BASE = { title: 'Plan', text: 'old' }
const IN_DIALOG = (selector: string) => `pierce/dialog[open] ${selector}`

describe.each(LANGUAGES)('in $language', ({ language, strings }) => {
  async function openNote() {
    const { page, server } = await open()
    server.records.set('/notes/1', { body: JSON.stringify(BASE), revision: 1 })
    async function mount() {
      await page.evaluate(async (value) => {
        panel.before(Object.assign(document.createElement('holdpost-proposals'), { outbox }))
        window.draft = outbox.draft('note/1')
        await draft.load({ value, baseRevision: '"1"' })
      }, BASE)
      await speak(page, language)
    }
    await mount()
    const write = { entityId: 'note/1', method: 'PUT', url: '/notes/1', baseRevision: '"1"', baseValue: BASE }
    return {
      page,
      server,
      reload: () => page.reload().then(mount),
      suggest: (change) =>
        page.evaluate((write) => propose(outbox, write), { ...write, body: { ...BASE, ...change } }),
      type: (change) => page.evaluate((change) => draft.update(change), change),
      save: () =>
        page.evaluate(() => draft.submit({ method: 'PUT', url: '/notes/1' }).then(() => outbox.flush())),
      editor: () => page.evaluate(async () => (await draft.get()).value),
      stored: () => JSON.parse(server.records.get('/notes/1')?.body ?? 'null'),
      said: (selector: string) => expect.poll(() => texts(page, selector)),
    }
  }

  test('a save of another field and the proposal both stay, and no answer stands above the next', async () => {
    const { page, suggest, type, save, editor, stored, said } = await openNote()
    await suggest({ title: 'Better' })
    await type({ text: 'own' })
    await save()
    await said(part('outdated')).toEqual([expect.stringContaining(strings.proposalOutdated)])
    await screenshot(page, `outdated-${language}`)
    await click(page, part('approve'))
    await expect.poll(stored).toEqual({ title: 'Better', text: 'own' })
    expect(await editor()).toEqual(stored())
    await said(part('message')).toContain(`note/1: ${strings.approved}`)
    await suggest({ text: 'next' })
    await said(part('approve')).toHaveLength(1)
    expect((await texts(page, part('message'))).join('')).toBe('')
  })

  test('an overlap with a save asks at once, by the true names', async () => {
    const { page, suggest, type, save, editor, stored, said } = await openNote()
    await suggest({ text: 'proposed' })
    await type({ text: 'own' })
    await save()
    await click(page, part('approve'))
    await said(IN_DIALOG(':is(dt, dd)')).toEqual([
      ...[strings.base, 'old', strings.proposed, 'proposed', strings.yours, 'own'],
    ])
    expect(await editor()).toEqual({ ...BASE, text: 'own' })
    expect(await axeViolations(page)).toEqual([])
    await screenshot(page, `overlap-${language}`)
    expect(await texts(page, IN_DIALOG('button'))).toEqual([
      ...[strings.later, strings.edit, strings.keepYours, strings.useProposed],
    ])
    await click(page, part('theirs'))
    await said(part('operation')).toEqual([])
    expect([stored(), await editor()]).toEqual(Array(2).fill({ ...BASE, text: 'own' }))
  })

  test.each(['proposed', 'edited'])('the draft takes the %s side of an overlap with typing', async (text) => {
    const { page, suggest, type, save, editor, stored, said, reload } = await openNote()
    await suggest({ text: 'proposed' })
    await type({ title: 'Typed', text: 'own' })
    await click(page, part('approve'))
    if (text === 'edited') {
      await click(page, IN_DIALOG('[part~=edit]'))
      await said(part('use-mine')).toContain(strings.useProposed)
      await replaceText(page, part('input', '[aria-label=text]'), text)
      await editor()
      await reload()
      await click(page, part('review'))
      await expect.poll(() => page.$$eval(part('input'), (all) => all.at(-1)?.value)).toBe(text)
    }
    await click(page, part(text === 'edited' ? 'use-edited' : 'mine'))
    await expect.poll(editor).toEqual({ title: 'Typed', text })
    await type({ title: 'Typed on' })
    await save()
    await expect.poll(stored).toEqual({ title: 'Typed on', text })
  })

  test('the card and the review say that the record was deleted', async () => {
    const { page, suggest, stored, said } = await openNote()
    await suggest({ text: 'proposed' })
    await page.evaluate(() => save(1, null, { method: 'DELETE', baseRevision: '"1"' }))
    await said(part('outdated')).toEqual([expect.stringContaining(strings.proposalRecordDeleted)])
    await click(page, part('approve'))
    await said(IN_DIALOG('#help')).toEqual([expect.stringContaining(strings.proposalRecordDeleted)])
    await screenshot(page, `deleted-${language}`)
    await click(page, part('theirs'))
    await said(part('operation')).toEqual([])
    expect(stored()).toBeNull()
  })

  test("a colleague's version is not called yours, nor your unsent save proposed", async () => {
    const { page, server, suggest, type, save, said } = await openNote()
    server.records.set('/notes/1', { body: JSON.stringify({ ...BASE, title: 'Theirs' }), revision: 2 })
    await suggest({ title: 'Better' })
    await click(page, part('approve'))
    await click(page, part('review'))
    await said(IN_DIALOG('dt')).toEqual([strings.base, strings.proposed, strings.onServer])
    await click(page, part('theirs'))
    await said(part('operation')).toEqual([])

    await page.evaluate(() => outbox.pause())
    await suggest({ title: 'Better' })
    await type({ text: 'own' })
    await save()
    await click(page, part('approve'))
    await said(part('operation')).toHaveLength(2)
    await page.evaluate(() => outbox.resume())
    await click(page, part('review'))
    await said(IN_DIALOG('dt')).toContain(strings.mine)
  })

  test("an edit of a proposal, and of a draft's two versions, survives a reload", async () => {
    const { page, suggest, editor, reload } = await openNote()
    const survives = async (show: () => Promise<unknown>) => {
      await replaceText(page, part('input'), 'half a thought')
      await editor()
      await reload()
      await show()
      await expect.poll(() => page.$$eval(part('input'), ([box]) => box?.value)).toBe('half a thought')
      await page.keyboard.press('Escape')
    }
    await suggest({ text: 'proposed' })
    await click(page, part('edit'))
    await survives(() => click(page, part('edit')))

    await page.evaluate(async (base) => {
      const other = outbox.draft('note/1')
      await other.get()
      await draft.set({ ...base, text: 'here' })
      await other.set({ ...base, text: 'there' })
    }, BASE)
    const showClash = () => page.evaluate(() => review.showClash('note/1'))
    await showClash()
    await click(page, IN_DIALOG('[part~=edit]'))
    await survives(showClash)
  })
})
