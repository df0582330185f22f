import { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import { type FileHandle, open, unlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { bodyOf } from '../core/attempt.js'
import type { Body } from '../core/ports.js'

const PIECE_BYTES = 256 * 1024

/** Holds a small body in memory, and any other in a temporary file. */
export async function spool(chunks: AsyncIterable<Uint8Array>): Promise<Body> {
  let file: FileHandle | undefined
  let pending: Uint8Array[] = []
  let size = 0
  let written = 0
  try {
    for await (const chunk of chunks) {
      pending.push(chunk)
      size += chunk.length
      if (size - written < PIECE_BYTES) continue
      file ??= await openNameless()
      await file.writeFile(Buffer.concat(pending))
      pending = []
      written = size
    }
    if (!file) return bodyOf(pending)
    await file.writeFile(Buffer.concat(pending))
    return bodyIn(file, size)
  } catch (error) {
    await file?.close()
    throw error
  }
}

/** A file without a name is freed when its process ends, however it ends. */
async function openNameless(): Promise<FileHandle> {
  const path = join(tmpdir(), `holdpost-spool-${randomUUID()}`)
  const file = await open(path, 'wx+', 0o600)
  await unlink(path)
  return file
}

function bodyIn(file: FileHandle, size: number): Body {
  // An app may begin to stream its answer while it still reads the body.
  let holders = 1
  const release = (): void => {
    if (--holders === 0) file.close().catch(() => {})
  }
  async function* chunks(): AsyncGenerator<Uint8Array> {
    holders++
    try {
      for (let position = 0; position < size; ) {
        const { buffer, bytesRead } = await file.read(
          Buffer.allocUnsafe(PIECE_BYTES),
          0,
          PIECE_BYTES,
          position,
        )
        if (bytesRead === 0) throw new Error('The spooled body is shorter than it was.')
        position += bytesRead
        yield buffer.subarray(0, bytesRead)
      }
    } finally {
      release()
    }
  }
  return { size, chunks, release }
}
