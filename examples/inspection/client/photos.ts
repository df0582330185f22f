import type { Operation, Outbox } from 'holdpost'
import { liveOperations, liveReadEntity, liveReceipts } from 'holdpost/live'
import { en, type ReviewElement } from 'holdpost/ui'
import { MAX_PHOTO_BYTES, PHOTO_TYPES } from '../shared.js'
import { chip, element, find, renderOn, showRows, stateOf } from './dom.js'
import { PHOTOS, urlOf } from './entities.js'

/** If `id` is a local one, the photo waits for the inspection, and then goes to the server's id. */
async function attachPhoto(outbox: Outbox, id: string, file: File): Promise<void> {
  if (file.size === 0) throw new Error('It is empty.')
  if (file.size > MAX_PHOTO_BYTES) throw new Error('It is larger than 12 MB.')
  // A file's type comes from its name, so only decoding it tells.
  const image = PHOTO_TYPES.includes(file.type) && (await createImageBitmap(file).catch(() => undefined))
  if (!image) throw new Error('It is not a JPEG, a PNG or a WebP.')
  image.close()
  await outbox.submit({
    entityId: PHOTOS + id,
    method: 'POST',
    url: `${urlOf(id)}/photos`,
    body: file,
    meta: { name: `Photo: ${file.name}` },
  })
}

/** Shows one inspection's photos, sent or not, and takes more. Gives the function that stops it. */
export function openPhotos(outbox: Outbox, id: string): () => void {
  const entityId = PHOTOS + id
  const listed = liveReadEntity<number[]>(outbox, { entityId, url: `${urlOf(id)}/photos` })
  const receipts = liveReceipts(outbox, { entityId })
  const queued = liveOperations(outbox, { entityId })
  const files = find<HTMLInputElement>('#files')
  const refused = find('#refused')
  const previews = new Map<string, string | undefined>()
  /** The sent photos whose picture did not load. */
  const missing = new Set<number>()
  let lastReadAt: number | undefined
  let isOpen = true

  refused.replaceChildren()
  files.accept = PHOTO_TYPES.join()
  files.onchange = async () => {
    const chosen = [...(files.files ?? [])]
    files.value = ''
    refused.replaceChildren()
    for (const file of chosen) {
      await attachPhoto(outbox, id, file).catch((error: Error) => {
        refused.append(element('p', {}, `${file.name} was not added. ${error.message}`))
        refused.scrollIntoView({ block: 'nearest' })
      })
    }
  }

  /** Reads each queued file once, and renders again when it is there. */
  function previewOf(operationId: string): string | undefined {
    if (previews.has(operationId)) return previews.get(operationId)
    previews.set(operationId, undefined)
    void outbox.list({ operationId, withBodies: true }).then(([photo]) => {
      if (!isOpen) return
      previews.set(operationId, URL.createObjectURL(new Blob([photo?.body ?? ''])))
      render()
    })
  }

  function queuedTile(photo: Operation): HTMLElement {
    const { operationId, review, waitingFor } = photo
    const src = previewOf(operationId)
    const parts = [element('img', src ? { alt: 'Photo', src } : { alt: '' }), chip(stateOf(photo))]
    const onclick = () => find<ReviewElement>('holdpost-review').show(photo)
    if (review) parts.push(element('button', { type: 'button', onclick }, 'Review'))
    if (waitingFor) parts.push(element('p', { className: 'hint' }, en.waits[waitingFor.cause]))
    return element('li', { id: operationId }, ...parts)
  }

  function sentTile(photoId: number): HTMLElement {
    const src = `/api/photos/${photoId}`
    const onerror = (): void => {
      missing.add(photoId)
      if (isOpen) render()
    }
    const picture = missing.has(photoId)
      ? element('p', { className: 'missing hint' }, 'Not on this device')
      : element('img', { alt: 'Photo', src, onerror })
    return element('li', { id: src }, picture, chip('committed'))
  }

  function render(): void {
    const { value = [], error, readAt } = listed.get()
    // The server has answered again, so the pictures get another try.
    if (readAt !== lastReadAt) missing.clear()
    lastReadAt = readAt
    // The receipts name the photos that arrived after the last read.
    const arrived = (receipts.get() ?? []).flatMap(({ response }): number[] => response?.json?.id ?? [])
    const sent = [...new Set([...value, ...arrived])]
    showRows(find('#photos'), [...sent.map(sentTile), ...(queued.get() ?? []).map(queuedTile)])
    find('#photos-unread').hidden = error?.code !== 'read_failed'
  }

  const stop = renderOn([listed, receipts, queued], render)
  return () => {
    stop()
    isOpen = false
    find('#photos').replaceChildren()
    for (const preview of previews.values()) if (preview) URL.revokeObjectURL(preview)
  }
}
