/** A file is stored one chunk at a time, so that little of it is ever in memory. */
import { HoldpostError, ignore, messageOf } from '../core/errors.js'
import type { OperationRecord } from '../core/records.js'
import type { OutboxExtension } from '../outbox/extension.js'
import type { Work } from '../outbox/store/database.js'
import type { Transaction } from '../outbox/store/transaction.js'

export type StoredFile = NonNullable<OperationRecord['file']>
type Write = <Result>(work: Work<Result>) => Promise<Result>

/** Marks the chunks of a file that no operation owns yet. */
interface Unowned {
  id: string
  /** In store time. Past it, the tab that was storing the file counts as gone. */
  until: number
}

const UNOWNED_MS = 60_000

function keepUnowned(tx: Transaction, id: string): void {
  tx.extras.put(['unowned', id], { id, until: tx.time.now + UNOWNED_MS } satisfies Unowned)
}

async function demandUnowned(tx: Transaction, id: string): Promise<void> {
  if (!(await tx.extras.get(['unowned', id])))
    throw new HoldpostError('storage_lost', 'The first chunks were removed while the file was being stored')
}

function drop(tx: Transaction, id: string): void {
  tx.extras.delete(['unowned', id])
  tx.extras.delete(['file', id])
}

/** Drops the chunks whose tab has gone, and gives the marks of the rest. */
async function dropExpired(tx: Transaction, among?: Unowned[]): Promise<Unowned[]> {
  const all = await tx.extras.under<Unowned>(['unowned'])
  const marks = all.filter(({ id }) => among?.some((mark) => mark.id === id) ?? true)
  for (const { id, until } of marks) if (until <= tx.time.now) drop(tx, id)
  return marks.filter(({ until }) => until > tx.time.now)
}

/**
 * For an outbox that opens. What a reload has just left looks like another tab's work, so it is looked at
 * again once its time is up. After a failure, the next opening tries again.
 */
export function dropAbandonedChunks(outbox: OutboxExtension, among?: Unowned[]): void {
  const { write, ports, closing } = outbox
  write((tx) => dropExpired(tx, among)).then((left) => {
    if (!left.length || closing.aborted) return
    const stop = ports.clock.after(UNOWNED_MS, () => dropAbandonedChunks(outbox, left), true)
    closing.addEventListener('abort', stop)
  }, ignore)
}

async function readPart(file: Blob, from: number, length: number): Promise<ArrayBuffer> {
  try {
    return await file.slice(from, from + length).arrayBuffer()
  } catch (error) {
    throw new HoldpostError('invalid_input', `file cannot be read: ${messageOf(error)}`, error)
  }
}

/** Stores the chunks, and then runs `enqueue`, whose transaction must `takeChunks`. After a failure none is left. */
export async function storeChunks<Result>(
  write: Write,
  file: Blob,
  { id, size, chunkBytes }: StoredFile,
  enqueue: () => Promise<Result>,
): Promise<Result> {
  try {
    await write(async (tx) => {
      await dropExpired(tx)
      keepUnowned(tx, id)
    })
    for (let from = 0; from < size; from += chunkBytes) {
      const bytes = await readPart(file, from, chunkBytes)
      await write(async (tx) => {
        await demandUnowned(tx, id)
        keepUnowned(tx, id)
        tx.extras.put(['file', id, from], bytes)
      })
    }
    return await enqueue()
  } catch (error) {
    // A transaction that reports a failure may have committed, and then an operation owns them.
    await write(async (tx) => (await tx.extras.get(['unowned', id])) && drop(tx, id)).catch(ignore)
    throw error
  }
}

/** From here on they are the operation's, and go when it does. */
export async function takeChunks(tx: Transaction, { id }: StoredFile): Promise<void> {
  await demandUnowned(tx, id)
  tx.extras.delete(['unowned', id])
}

/** From this byte to the end of its chunk; or nothing, if the storage is damaged. */
export async function readChunk(
  read: Write,
  { id, size, chunkBytes }: StoredFile,
  from: number,
): Promise<ArrayBuffer | undefined> {
  const start = from - (from % chunkBytes)
  try {
    const bytes = await read((tx) => tx.extras.get<ArrayBuffer>(['file', id, start]))
    if (bytes?.byteLength === Math.min(chunkBytes, size - start))
      return from > start ? bytes.slice(from - start) : bytes
  } catch (error) {
    // Chromium keeps a large value in a file of its own, and says this when the file is gone.
    if (((error as HoldpostError).cause as Error | undefined)?.name !== 'NotReadableError') throw error
  }
}
