import { mark, type Value } from '../checks/facts.js'
import type { Page } from './page.js'

interface Editor {
  value: Value
  baseRevision: string
  baseValue: Value
}

/** An editor that keeps its text in memory and saves it with `submit`, in chains. */
export function notes(page: Page): () => Promise<unknown> {
  const { world, tab } = page
  const { random } = world
  const editors = new Map<string, Editor>()

  async function open(entityId: string): Promise<Editor> {
    const { read, value, baseRevision = read.revision } = await page.view(entityId)
    const editor = { value, baseRevision, baseValue: value }
    editors.set(entityId, editor)
    return editor
  }

  function save(entityId: string, editor: Editor): Promise<string> {
    const write = world.history.newWrite(tab)
    // Two edits of the title overlap, and so cannot be merged.
    const patch = mark(random.chance(0.25) ? { title: write.id } : {}, write.id)
    editor.value = { ...editor.value, ...patch }
    page.see(editor.value)
    write.value = editor.value
    write.seen = new Set(tab.seen)
    const isPatch = random.chance(0.2)
    const submitting = tab.outbox.submit({
      entityId,
      method: isPatch ? 'PATCH' : 'PUT',
      url: `/api/${entityId}`,
      headers: write.headers,
      body: isPatch ? patch : editor.value,
      baseRevision: editor.baseRevision,
      baseValue: editor.baseValue,
      coalesce: !isPatch && random.chance(0.4),
    })
    return page.submitted(write, submitting)
  }

  return async () => {
    const entityId = page.anyOf('notes')
    const kept = editors.get(entityId)
    const editor = kept && random.chance(0.65) ? kept : await open(entityId)
    return Promise.all(Array.from({ length: random.pick([0, 1, 1, 1, 3]) }, () => save(entityId, editor)))
  }
}
