/** A browser forgets chosen files at a reload. So their names are noted first, and none is lost unnoticed. */
import { upload } from 'holdpost/uploads'
import { MAX_IMPORT_BYTES, MAX_TEXT_BYTES } from '../shared.js'
import { decodeFile, type TextFault } from '../text.js'
import { DOCUMENT, IMPORT } from './entities.js'
import { outbox } from './outbox.js'
import { user } from './session.js'
import { createDocument } from './writes.js'

export interface Refusal {
  name: string
  cause: TextFault | 'tooLarge' | 'interrupted' | Error
}

export interface Progress {
  total: number
  stored: number
  refusals: Refusal[]
}

/** Names the note in localStorage, and the lock that a tab holds while it imports. */
const KEY = `workbench-import/${user}`
const CHUNK_BYTES = 256 * 1024

async function queueFile(id: string, file: File): Promise<Refusal['cause'] | undefined> {
  if (file.size > MAX_IMPORT_BYTES) return 'tooLarge'
  const document = decodeFile(file.name, await file.arrayBuffer())
  if (typeof document === 'string') return document
  if (file.size <= MAX_TEXT_BYTES) await createDocument(id, document)
  else {
    const { fileUrl, operationId } = await upload(outbox, {
      url: '/api/files',
      file,
      chunkBytes: CHUNK_BYTES,
    })
    const meta = { name: file.name, upload: operationId }
    await outbox.submit({
      entityId: IMPORT + id,
      method: 'POST',
      url: '/api/imports',
      body: { fileUrl },
      meta,
    })
  }
  return undefined
}

export function importFiles(files: File[], onProgress: (progress: Progress) => void): Promise<void> {
  const chosen = files.map((file) => ({ id: crypto.randomUUID(), name: file.name, file }))
  let progress: Progress = { total: files.length, stored: 0, refusals: [] }
  onProgress(progress)
  return navigator.locks.request(KEY, async () => {
    localStorage.setItem(KEY, JSON.stringify(chosen, ['id', 'name']))
    for (const { id, name, file } of chosen) {
      const cause = await queueFile(id, file).catch((error: Error) => error)
      progress = cause
        ? { ...progress, refusals: [...progress.refusals, { name, cause }] }
        : { ...progress, stored: progress.stored + 1 }
      onProgress(progress)
    }
    localStorage.removeItem(KEY)
  })
}

async function wasQueued(id: string): Promise<boolean> {
  for (const entityId of [DOCUMENT + id, IMPORT + id]) {
    const query = { entityId, limit: 1 }
    if ((await outbox.list(query)).length > 0 || (await outbox.receipts(query)).length > 0) return true
  }
  return false
}

/** How far an import got before its tab was reloaded or closed. */
export function interruptedImport(): Promise<Progress | undefined> {
  return navigator.locks.request(KEY, async () => {
    const chosen: { id: string; name: string }[] = JSON.parse(localStorage.getItem(KEY) ?? '[]')
    const refusals: Refusal[] = []
    for (const { id, name } of chosen)
      if (!(await wasQueued(id))) refusals.push({ name, cause: 'interrupted' })
    if (refusals.length > 0)
      return { total: chosen.length, stored: chosen.length - refusals.length, refusals }
    localStorage.removeItem(KEY)
    return undefined
  })
}

export function forgetImport(): Promise<void> {
  return navigator.locks.request(KEY, async () => localStorage.removeItem(KEY))
}
