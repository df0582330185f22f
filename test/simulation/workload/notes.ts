import { mark, type Value } from '../checks/facts.js'
import type { Page } from './page.js'
import type { Shown } from './reads.js'

interface Editor extends Shown {
  entityId: string
  /** The note itself, or its labels: another URL in the same lane, with an ETag of its own. */
  name: string
  baseValue: Value
}

/** Editors that keep their text in memory and save it with `submit`, in chains. Each knows only its own view. */
export function notes(page: Page): () => Promise<unknown> {
  const { world, tab, reader } = page
  const { random, scenario } = world
  const editors = new Map<string, Editor>()

  async function open(entityId: string, name: string): Promise<Editor | undefined> {
    const takesView = name === entityId && (scenario.editors === 1 || random.chance(0.8))
    const shown = takesView
      ? await reader.view(entityId)
      : await reader.read(name).then(({ value, revision }) => ({ value, baseRevision: revision }))
    return shown && { ...shown, entityId, name, baseValue: shown.value }
  }

  function save(editor: Editor): Promise<string> {
    const { entityId, name, baseRevision, baseValue } = editor
    const write = world.history.newWrite(tab)
    // Two edits of the title overlap, and so cannot be merged.
    const patch = mark(random.chance(0.25) ? { title: write.id } : {}, write.id)
    const isPatch = name === entityId && random.chance(0.2)
    const kept = isPatch ? editor.value : page.mayRemove(editor.value, write.id)
    editor.value = { ...kept, ...patch }
    Object.assign(write, { value: editor.value, editor, base: baseRevision })
    const submitting = tab.outbox.submit({
      entityId,
      method: isPatch ? 'PATCH' : 'PUT',
      url: `/api/${name}`,
      headers: write.headers,
      body: isPatch ? patch : editor.value,
      baseRevision,
      baseValue,
      coalesce: !isPatch && random.chance(0.4),
      optimistic: name === entityId ? undefined : false,
    })
    return page.submitted(write, submitting)
  }

  return async () => {
    const entityId = page.anyOf('notes')
    // As for a status chip: no editor takes this view in.
    if (random.chance(0.15)) await reader.view(entityId)
    if (scenario.summaries && random.chance(0.4)) await reader.summary(entityId)
    const name = scenario.sharesLanes && random.chance(0.4) ? `${entityId}/labels` : entityId
    const place = `${name} ${random.between(1, scenario.editors)}`
    const kept = editors.get(place)
    const editor = kept && random.chance(0.65) ? kept : await open(entityId, name)
    if (!editor) return
    editors.set(place, editor)
    return Promise.all(Array.from({ length: random.pick([0, 1, 1, 1, 3]) }, () => save(editor)))
  }
}
