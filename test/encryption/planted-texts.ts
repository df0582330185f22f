import { createHash } from 'node:crypto'
import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'

const KINDS =
  `url header meta revision baseValue body wideBody longBody file formFile fileName uploadChunk draft draftFile
  readUrl readValue listUrl listRow receiptBody reply replyHeader review stream pacedUrl lastError proposal proposalKey
  dialogEdit chat`.split(/\s+/)

export type Texts = Record<string, string>

/** Snappy replaces only what it has seen before. These look like neither each other, words nor hex. */
export const TEXTS: Texts = Object.fromEntries(
  KINDS.map((kind) => {
    const digest = createHash('sha256').update(kind).digest().subarray(0, 28)
    return [kind, Array.from(digest, (byte) => 'GHJKLMNPQRSTVWXZghjkmqvwxz'[byte % 26]).join('')]
  }),
)

/** The server's part: it puts texts into what the device reads, and into how its writes end. */
export function plantingServer(request: Request): Response {
  const route = new URL(request.url).pathname.split('/')[2]
  if (request.method === 'HEAD') return new Response(null, { status: 204 })
  if (route === 'record') return Response.json({ id: 1, text: TEXTS.readValue })
  if (route === 'list') return Response.json([{ id: 2, text: TEXTS.listRow }])
  if (route === 'refused') return Response.json({ title: TEXTS.review }, { status: 412 })
  if (route === 'failing') return Response.json({ title: TEXTS.lastError }, { status: 503 })
  if (route !== 'stream')
    return Response.json({ text: TEXTS.reply }, { headers: { 'x-note': TEXTS.replyHeader } })
  const start = (stream) => stream.enqueue(new TextEncoder().encode(`data: ${TEXTS.stream}\n\n`))
  return new Response(new ReadableStream({ start }), { headers: { 'content-type': 'text/event-stream' } })
}

/** The end of an SQLite page, or a repeat that Snappy found, may cut a text. One of its halves is then still whole. */
const halvesOf = (text: string): string[] => [text.slice(0, 14), text.slice(14)]

/** The ways in which a store may write a text. */
function formsOf(whole: string): Buffer[] {
  // Snappy may take the first and last letters into a repeat of what is around them.
  const text = whole.slice(2, -2)
  const bytes = Buffer.from(text)
  // Without its last zero, UTF-16 is found in either byte order.
  const wide = Buffer.from(text, 'utf16le').subarray(0, -1)
  // Firefox adds one to each character of a key.
  const firefoxKey = Buffer.from(bytes.map((byte) => byte + 1))
  return [bytes, wide, firefoxKey, Buffer.from(bytes.toString('hex'))]
}

export function kindsFoundIn(contents: Buffer[]): string[] {
  return KINDS.filter((kind) =>
    halvesOf(TEXTS[kind])
      .flatMap(formsOf)
      .some((form) => contents.some((bytes) => bytes.includes(form))),
  )
}

export async function kindsFoundUnder(folder: string): Promise<string[]> {
  const files = (await readdir(folder, { recursive: true, withFileTypes: true })).filter((entry) =>
    entry.isFile(),
  )
  // A running browser deletes files as it goes.
  const read = (path: string) =>
    readFile(path).catch((error) => (error.code === 'ENOENT' ? Buffer.of() : Promise.reject(error)))
  return kindsFoundIn(await Promise.all(files.map(({ parentPath, name }) => read(join(parentPath, name)))))
}
