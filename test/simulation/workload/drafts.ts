import type { DraftState } from '../../../src/core/types.js'
import type { Draft } from '../../../src/outbox/api.js'
import { mark, type Value } from '../checks/facts.js'
import type { Page } from './page.js'

/** An editor on a draft, which the device's other tabs edit too. Its calls may overlap. */
export function drafts(page: Page): () => Promise<unknown> {
  const { world, tab } = page
  const { random, history } = world
  const { typesEarly } = world.scenario
  const editors = new Map<string, { draft: Draft<Value>; shown?: DraftState<Value>; keystrokes: number }>()

  return async () => {
    const entityId = page.anyOf('notes')
    const place = `${entityId} ${random.between(1, world.scenario.editors)}`
    const editor = editors.get(place) ?? { draft: tab.outbox.draft<Value>(entityId), keystrokes: 0 }
    editors.set(place, editor)
    const { draft } = editor

    // A result never replaces what was typed while the call ran.
    const show = async (what: string, call: Promise<DraftState<Value> | undefined>) => {
      world.log?.(`${tab.name} calls ${what} on ${place}`)
      if (what === 'discard') editor.keystrokes++
      const { keystrokes, shown } = editor
      const state = await call
      if (keystrokes !== editor.keystrokes) return
      // Nor does a discard clear what a later call has shown.
      if (what !== 'discard' || editor.shown === shown) editor.shown = state
    }
    const load = async () => {
      if (world.scenario.reads.by !== 'app') {
        const view = await page.reader.view(entityId)
        return view && show(`load ${view.baseRevision}`, draft.load(view))
      }
      const { value, revision: baseRevision, fetchedAt } = await page.reader.read(entityId)
      const server = {
        value,
        baseRevision,
        fetchedAt: world.scenario.reads.fetchedAt ? fetchedAt : undefined,
      }
      await show(`load ${baseRevision}`, draft.load(server))
    }
    const type = () => {
      if (!editor.shown && !typesEarly) return
      const id = history.newMark()
      const shown = editor.shown ?? ({ value: {}, clashes: [] } as unknown as DraftState<Value>)
      editor.shown = { ...shown, value: mark(page.mayRemove(shown.value, id), id) }
      editor.keystrokes++
      return show(`set m${id}`, history.drafts.typing(id, draft.set(editor.shown.value)))
    }
    const update = () => {
      const id = history.newMark()
      const ifRevision = random.chance(0.5) ? editor.shown?.revision : undefined
      return show(`update m${id}`, history.drafts.typing(id, draft.update(mark({}, id), { ifRevision })))
    }
    const submit = () => {
      const write = history.newWrite(tab)
      Object.assign(write, { isDraft: true, editor: 'draft' })
      world.log?.(`${tab.name} submits ${entityId} as w${write.id}`)
      const request = { method: 'PUT', url: `/api/${entityId}`, headers: write.headers }
      return page.submitted(write, draft.submit({ ...request, coalesce: random.chance(0.3) }))
    }
    const get = () => show('get', draft.get())
    const drop = () => {
      const choice = random.pick(['mine', 'theirs'] as const)
      const hasClash = editor.shown?.clashes.length
      const call = hasClash ? draft.resolveClash(choice) : draft.discard().then(() => undefined)
      return show(
        hasClash ? `resolveClash ${choice}` : 'discard',
        history.drafts.dropping(tab, call, !!hasClash),
      )
    }

    if (!editor.shown) await tab.sleep(1)
    if (!editor.shown && typesEarly && random.chance(0.4))
      await Promise.all([type(), random.chance(0.5) && load()])
    else if (!editor.shown) await load()
    const calls = random.pick([
      [type],
      [type, type],
      [type, submit],
      [type, submit],
      [type, submit, type],
      [submit, submit],
      [update],
      [update, submit],
      [get],
      [get, type],
      [load],
      [load, type],
      [editor.shown?.clashes.length || random.chance(0.3) ? drop : get],
    ])
    return Promise.all(calls.map((call) => call()))
  }
}
