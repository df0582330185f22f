import type { Outbox, SyncState } from 'holdpost'
import { MAX_PHOTO_BYTES, PHOTO_TYPES } from '../shared.js'
import { chip, element, find } from './dom.js'

/** Photos have a lane of their own, so an upload and a later save never wait for each other. */
const laneOf = (id: string) => `photos/${id}`

/** If `id` is a local one, the photo waits for the inspection, and then goes to the server's id. */
export async function attachPhoto(outbox: Outbox, id: string, file: File): Promise<void> {
  if (!PHOTO_TYPES.includes(file.type)) throw new Error(`${file.name} is not a JPEG, a PNG or a WebP.`)
  if (file.size > MAX_PHOTO_BYTES) throw new Error(`${file.name} is too large.`)
  await outbox.submit({
    entityId: laneOf(id),
    method: 'POST',
    url: `/api/inspections/${id}/photos`,
    body: file,
  })
}

let shown = ''
let previews: string[] = []

export async function renderPhotos(outbox: Outbox, id: string, listedIds: number[]): Promise<void> {
  const entityId = laneOf(id)
  const states = (await outbox.list({ entityId })).map(({ operationId, status }) => [operationId, status])
  // The receipts name the photos that arrived after the list was read.
  const arrivedIds = (await outbox.receipts({ entityId }))
    .filter(({ outcome }) => outcome === 'committed')
    .map(({ response }): number => JSON.parse(String(response?.body)).id)
  const photoIds = [...new Set([...listedIds, ...arrivedIds])]

  // Every keystroke renders, and the queued files are too large to read that often.
  const wanted = JSON.stringify([photoIds, states])
  if (wanted === shown) return
  const queued = await outbox.list({ entityId, withBodies: true })
  shown = wanted

  for (const url of previews) URL.revokeObjectURL(url)
  previews = queued.map(({ body = '' }) => URL.createObjectURL(new Blob([body])))
  find('#photos').replaceChildren(
    ...photoIds.map((photoId) => tile(`/api/photos/${photoId}`, 'committed')),
    ...queued.map(({ status }, index) => tile(previews[index], status === 'pending' ? 'waiting' : status)),
  )
}

function tile(src: string | undefined, state: SyncState): HTMLElement {
  return element('li', {}, element('img', { src, alt: 'Photo' }), chip(state))
}
