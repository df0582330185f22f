import type { DraftState } from '../../../src/core/types.js'
import { mark, type Value } from '../checks/facts.js'
import type { Page } from './page.js'

/** An editor on a draft, which the device's other tabs edit too. Its calls may overlap. */
export function drafts(page: Page): () => Promise<unknown> {
  const { world, tab } = page
  const { random, history } = world
  const editors = new Map<string, { shown?: DraftState<Value>; keystrokes: number }>()

  return async () => {
    const entityId = page.anyOf('notes')
    const draft = tab.outbox.draft<Value>(entityId)
    const editor = editors.get(entityId) ?? { keystrokes: 0 }
    editors.set(entityId, editor)

    // A result never replaces what was typed while the call ran.
    const show = async (what: string, call: Promise<DraftState<Value> | undefined>) => {
      world.log?.(`${tab.name} calls ${what} on ${entityId}`)
      const { keystrokes } = editor
      const state = await call
      if (keystrokes !== editor.keystrokes) return
      editor.shown = state
      page.see(state?.value)
    }
    const load = async () => {
      const { value, revision: baseRevision, fetchedAt } = await page.read(entityId)
      const server = {
        value,
        baseRevision,
        fetchedAt: world.scenario.reads.fetchedAt ? fetchedAt : undefined,
      }
      await show(`load ${baseRevision}`, draft.load(server))
    }
    const type = () => {
      if (!editor.shown) return
      const id = history.newMark()
      editor.shown = { ...editor.shown, value: mark(editor.shown.value, id) }
      editor.keystrokes++
      page.see(editor.shown.value)
      return show(`set m${id}`, history.drafts.typing(id, draft.set(editor.shown.value)))
    }
    const update = () => {
      const id = history.newMark()
      const ifRevision = random.chance(0.5) ? editor.shown?.revision : undefined
      return show(`update m${id}`, history.drafts.typing(id, draft.update(mark({}, id), { ifRevision })))
    }
    const submit = () => {
      const write = history.newWrite(tab)
      write.seen = new Set(tab.seen)
      world.log?.(`${tab.name} submits ${entityId} as w${write.id}`)
      const request = { method: 'PUT', url: `/api/${entityId}`, headers: write.headers }
      return page.submitted(write, draft.submit({ ...request, coalesce: random.chance(0.3) }))
    }
    const get = () => show('get', draft.get())
    const drop = () => {
      const choice = random.pick(['mine', 'theirs'] as const)
      const hasClash = editor.shown?.clashes.length
      const call = hasClash ? draft.resolveClash(choice) : draft.discard().then(() => undefined)
      return show(hasClash ? `resolveClash ${choice}` : 'discard', history.drafts.dropping(tab, call))
    }

    if (!editor.shown) await load()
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
