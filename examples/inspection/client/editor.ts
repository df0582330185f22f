import type { Outbox } from 'holdpost'
import { liveDraft, liveOperations, liveReadEntity } from 'holdpost/live'
import type { ReviewElement } from 'holdpost/ui'
import type { Inspection } from '../shared.js'
import { chip, clearProblem, find, renderOn, showProblem, withPhotos } from './dom.js'
import { INSPECTION, PHOTOS, urlOf } from './entities.js'
import { BLANK, fillForm, nameOf, readForm } from './form.js'
import { openPhotos } from './photos.js'
import { saveChange, saveNew } from './saving.js'

/** Binds the form to one inspection's draft. Gives the function that lets go of it. */
export function openEditor(outbox: Outbox, id: string): () => void {
  const entityId = INSPECTION + id
  const read = liveReadEntity<Inspection>(outbox, { entityId, url: urlOf(id) })
  const draft = liveDraft<Inspection>(outbox, { entityId })
  const saves = liveOperations(outbox, { entityId })
  const photos = liveOperations(outbox, { entityId: PHOTOS + id })
  const { set, submit, discard } = draft.get()
  const form = find('#form')
  const dialog = find<ReviewElement>('holdpost-review')
  const needsCreating = (): boolean =>
    !read.get().value || !!saves.get()?.some(({ review }) => review?.cause === 'parent_failed')
  let isSaving = false

  form.oninput = () => set(readForm())
  form.onsubmit = (event) => {
    event.preventDefault()
    clearProblem()
    if (isSaving) return
    isSaving = true
    const name = nameOf(readForm())
    const saving = needsCreating() ? saveNew(outbox, submit, id, name) : saveChange(submit, id, name)
    void saving.catch(showProblem).finally(() => {
      isSaving = false
    })
  }
  find('#discard').onclick = async () => {
    if (!confirm('Discard the edits that you have not saved?')) return
    await discard()
    if (!read.get().value) location.assign('#/')
  }
  find('#clash').onclick = () => dialog.showClash(entityId)
  find('#review').onclick = async () => {
    const [operation] = await outbox.list({ entityId, needsReview: true })
    if (operation) await dialog.show(operation)
  }

  const closePhotos = openPhotos(outbox, id)
  const stop = renderOn([read, draft, saves, photos], () => {
    const saved = read.get()
    draft.update({ entityId, server: saved })
    const { value, dirty, clashes, error } = draft.get()
    // A local id that has no record yet: there was nothing to ask the server for.
    const isNew = !saved.value && saved.source === 'none' && !saved.loading && !saved.error
    const isShown = isNew || dirty || !!(saved.value && value)
    const number = /\/(\d+)$/.exec(saved.entityId)?.[1]
    // A local id means nothing in another browser.
    if (number && location.hash === `#/${id}`) history.replaceState(null, '', `#/${number}`)

    fillForm(value ?? BLANK)
    if (error) showProblem(error)
    form.hidden = find('#photo-card').hidden = !isShown
    find('#not-found').hidden = !!saved.value || saved.source === 'none'
    find('#not-on-device').hidden = isShown || saved.source !== 'none' || !saved.error
    find('#title').textContent = number ? `Inspection ${number}` : 'New inspection'
    find('#state').replaceChildren(chip(dirty ? 'draft' : withPhotos(saved.state, photos.get() ?? [])))
    find('#state').hidden = !saved.value && !dirty
    find<HTMLButtonElement>('#save').disabled = !dirty && !(value && needsCreating())
    find('#clash').hidden = !clashes.length
    find('#review').hidden = saved.state !== 'needs_review'
    find('#discard').hidden = !dirty
    find('#save-first').hidden = !needsCreating()
    find('#add').hidden = needsCreating()
  })
  return () => {
    stop()
    closePhotos()
  }
}
