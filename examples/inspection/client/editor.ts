import type { Outbox } from 'holdpost'
import type { ReviewElement } from 'holdpost/ui'
import { type Inspection, PHOTO_TYPES } from '../shared.js'
import { chip, clearProblem, find, showProblem } from './dom.js'
import { BLANK, fillForm, readForm } from './form.js'
import { PREFIX } from './list.js'
import { attachPhoto, renderPhotos } from './photos.js'
import type { Read } from './reads.js'

/** Binds the form to one inspection's draft, and gives the function that renders it. */
export function openEditor(outbox: Outbox, id: string, closed: AbortSignal): (read: Read) => Promise<void> {
  const entityId = PREFIX + id
  const draft = outbox.draft<Inspection>(entityId)
  const form = find('#form')
  const files = find<HTMLInputElement>('#files')
  const dialog = find<ReviewElement>('holdpost-review')
  let created = false
  let edits = 0
  let storedEdits = 0

  form.inert = true
  files.accept = PHOTO_TYPES.join()
  fillForm(BLANK)

  form.oninput = async () => {
    const edit = ++edits
    await draft.set(readForm())
    storedEdits = edit
  }
  form.onsubmit = (event) => {
    event.preventDefault()
    clearProblem()
    // After the first save a PUT will do, even offline: it waits for the server's id.
    const request = created
      ? { method: 'PUT', url: `/api/inspections/${id}` }
      : { method: 'POST', url: '/api/inspections', creates: id }
    draft.submit(request).catch(showProblem)
  }
  files.onchange = async () => {
    const chosen = [...(files.files ?? [])]
    clearProblem()
    for (const file of chosen) await attachPhoto(outbox, id, file).catch(showProblem)
    files.value = ''
  }
  find('#discard').onclick = () => draft.discard().then(() => location.assign('#/'))
  find('#clash').onclick = () => dialog.showClash(entityId)
  find('#review').onclick = async () => {
    const [operation] = await outbox.list({ entityId, needsReview: true })
    if (operation) await dialog.show(operation)
  }

  return async ({ items, fetchedAt }) => {
    // The view's `entityId` has the server's id as soon as there is one.
    const known = (await outbox.view(entityId, undefined)).entityId
    const item = items.find((listed) => PREFIX + listed.id === known)
    const value = item && { site: item.site, result: item.result, notes: item.notes }
    const view = await outbox.view(entityId, value, { revision: item?.etag, fetchedAt })

    const storedBefore = storedEdits
    const stored = value ? await draft.load({ value, baseRevision: item.etag, fetchedAt }) : await draft.get()
    if (closed.aborted) return
    // What was typed during the read, or could not be stored, must stay on screen.
    if (edits === storedBefore) fillForm(stored?.value ?? BLANK)

    created = view.value !== undefined
    form.inert = false
    find('#title').textContent = item ? `Inspection ${item.id}` : 'New inspection'
    find('#state').replaceChildren(chip(created ? view.state : 'draft'))
    find<HTMLButtonElement>('#save').disabled = !stored?.dirty
    find('#clash').hidden = !stored?.clashes.length
    find('#review').hidden = view.state !== 'needs_review'
    find('#discard').hidden = created
    find('#save-first').hidden = created
    find('#add').hidden = !created
    await renderPhotos(outbox, id, item?.photoIds ?? [])
  }
}
