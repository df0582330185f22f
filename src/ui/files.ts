import { ignore } from '../core/errors.js'
import { field, parseJson } from '../core/json.js'
import type { Operation, Outbox } from '../index.js'
import { extensionOf } from '../outbox/extension.js'
import type { Context } from './context.js'
import { button, element, setText } from './dom.js'
import { formatBytes, formatFailure } from './format.js'

const DOWNLOAD_GRACE_MS = 60_000
const MAX_PICTURE_BYTES = 50e6
const PICTURE_HEIGHT_PX = 400
// A link to a blob has the page's origin, so no type that can run a script may reach it.
const PLAIN_PICTURE = /^image\/(jpeg|png|gif|webp|avif|heic|bmp)$/

interface QueuedFile {
  name?: string
  type: string
  size: number
  read(): Promise<Blob>
}

export function download(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob)
  element('a', { href, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_GRACE_MS)
}

function fileFrom(blob: Blob & { name?: string }): QueuedFile {
  return { name: blob.name, type: blob.type, size: blob.size, read: async () => blob }
}

/** The files that an operation carries: its upload, its body, or the parts of its form. */
async function filesOf(outbox: Outbox, operationId: string): Promise<QueuedFile[]> {
  const { read } = extensionOf(outbox)
  const operation = await read((tx) => tx.operations.get(operationId))
  if (!operation) return []
  const { file, format, headers } = operation
  const body = (await read((tx) => tx.operations.payloadOf(operation)))?.body
  if (file) {
    const [name, type = ''] = ['filename', 'filetype'].map((key) => field(parseJson(body), key) as string)
    const join = async (): Promise<Blob> => {
      const chunks: Blob[] = []
      for (let from = 0; from < file.size; from += file.chunkBytes) {
        const chunk = await read((tx) => tx.extras.get<ArrayBuffer>(['file', file.id, from]))
        if (!chunk) throw new Error('The file is no longer whole on this device.')
        chunks.push(new Blob([chunk]))
      }
      return new Blob(chunks)
    }
    return [{ name, type, size: file.size, read: join }]
  }
  const type = headers['content-type'] ?? ''
  if (format === 'bytes' && body) return [fileFrom(new Blob([body], { type }))]
  if (format !== 'multipart') return []
  const form = await new Response(body, { headers: { 'content-type': type } }).formData()
  return [...form.values()].flatMap((part) => (typeof part === 'string' || !part.size ? [] : fileFrom(part)))
}

/** A canvas, unlike an image at a blob's URL, needs no leave from a Content Security Policy. */
async function createPicture(file: QueuedFile, name: string): Promise<HTMLElement | undefined> {
  if (!file.type.startsWith('image/') || file.size > MAX_PICTURE_BYTES) return undefined
  const bitmap = await createImageBitmap(await file.read(), { resizeHeight: PICTURE_HEIGHT_PX })
  const canvas = element('canvas', { part: 'picture', role: 'img', 'aria-label': name })
  Object.assign(canvas, { width: bitmap.width, height: bitmap.height })
  canvas.getContext('2d')?.drawImage(bitmap, 0, 0)
  bitmap.close()
  return canvas
}

/** Shows each file of an operation, so that the person can tell which it is, and keep it before it goes. */
export async function createFiles(context: Context, operation: Operation): Promise<HTMLElement[]> {
  const { strings } = context
  const files = await filesOf(context.outbox, operation.operationId).catch(() => [])
  const nodes: HTMLElement[] = []
  for (const file of files) {
    const name = file.name || context.labelOf(operation)
    const type = PLAIN_PICTURE.test(file.type) ? file.type : 'application/octet-stream'
    const caption = element(
      'bdi',
      { class: 'note', role: 'status' },
      `${name} · ${formatBytes(file.size, strings)}`,
    )
    const saveFile = (): Promise<void> =>
      file.read().then(
        (blob) => download(new Blob([blob], { type }), name),
        (error) => setText(caption, formatFailure(error, strings)),
      )
    const save = button('save-file', saveFile, strings.saveFile)
    save.ariaLabel = `${strings.saveFile}: ${name}`
    const picture = (await createPicture(file, name).catch(ignore)) ?? undefined
    nodes.push(element('div', { class: 'file', part: 'file' }, picture, caption, save))
  }
  return nodes
}
