/** A row is a record as it rests: the fields that file it, and the whole record sealed. */
import { equalBytes } from '@noble/ciphers/utils.js'
import { HoldpostError, messageOf } from '../core/errors.js'
import { remember } from '../core/memory.js'
import { type Key, SCHEMA, type StoreTransaction, type TableName } from '../outbox/store/schema.js'
import type { DataKey } from './cipher.js'
import { spareOf } from './damage.js'
import { type Fields, filedAs, keyAt } from './keys.js'
import { Chain, PIECE_BYTES, piecesOf } from './pieces.js'
import { type Bytes, decode, encode, type Segments, sizeOf } from './values.js'

export interface Row extends Fields {
  /** One piece of JSON; or, with `sizes`, the list of pieces. Absent where each piece is a row of its own. */
  sealed?: ArrayBuffer | ArrayBuffer[]
  sizes?: number[]
  spare?: string
}

// The browser copies a row in one task, so the pieces of a larger payload are rows of their own.
const MAX_ROW_BYTES = 2 ** 21
// About five milliseconds of work on a laptop. A record costs as much as these bytes, beside its own.
const BYTES_PER_TASK = 2 ** 20
const BYTES_PER_RECORD = 3000
const MAX_REMEMBERED_BYTES = 4096

/** What a row is bound to, so that it opens nowhere else. */
function placeOf(table: TableName, row: Row, key = keyAt(row, SCHEMA[table].key)): string {
  const { index = [] } = SCHEMA[table]
  return JSON.stringify([[table, key, keyAt(row, index)], row.sizes])
}

/** Seals and opens the rows of one transaction. */
export class Rows {
  readonly raw: StoreTransaction
  readonly dataKey: DataKey
  #bytesInTask = 0

  constructor(raw: StoreTransaction, dataKey: DataKey) {
    this.raw = raw
    this.dataKey = dataKey
  }

  /** Copies the record at once, and gives the step that stores it. That gives a promise if it takes several tasks. */
  prepare(table: TableName, record: object): { isLong: boolean; store(): Promise<void> | void } {
    const row: Row = filedAs(this.dataKey, table, record)
    const spare = spareOf(table, record)
    if (spare) row.spare = spare
    const segments = encode(record)
    const isLong = segments.length > 1 || segments[0].length > PIECE_BYTES
    return {
      isLong,
      store: () => {
        if (table === 'payloads') this.deletePieces(row.operationId as Key)
        if (isLong) return this.#storeInPieces(table, row, segments)
        const [place, [json]] = [placeOf(table, row), segments]
        row.sealed = this.#chain(place).seal(json)
        if ((table === 'meta' || table === 'lanes') && json.length <= MAX_REMEMBERED_BYTES)
          remember(this.dataKey.lastSealed, place, { sealed: new Uint8Array(row.sealed), json })
        this.raw.put(table, row as never)
      },
    }
  }

  deletePieces(from: Key, to = from): void {
    this.raw.delete('payloads', [from], [to, []])
  }

  /** Gives nothing for a row that was altered, or that was found under another `key` than its own. */
  async open(table: TableName, row: Row, key?: Key): Promise<object | undefined> {
    const place = placeOf(table, row, key)
    if (row.sizes) return this.#openPieces(table, row, this.#chain(place))
    const { sealed } = row
    const last = this.dataKey.lastSealed.get(place)
    const isLast = last && sealed instanceof ArrayBuffer && equalBytes(last.sealed, new Uint8Array(sealed))
    const json = isLast ? last.json : this.#chain(place).unseal(sealed)
    const record = json && (decode([json]) as object)
    if (this.#isTaskFull(BYTES_PER_RECORD + (json?.length ?? 0))) await this.#nextTask()
    return record
  }

  #chain(place: string): Chain {
    return new Chain(this.dataKey.forRecords, place)
  }

  async #storeInPieces(table: TableName, row: Row, segments: Segments): Promise<void> {
    const sizes = segments.map(sizeOf)
    row.sizes = sizes
    const chain = this.#chain(placeOf(table, row))
    const isApart = table === 'payloads' && sizes.reduce((sum, size) => sum + size) > MAX_ROW_BYTES
    const pieces: ArrayBuffer[] = []
    let count = 0
    for (const [at, from, to] of piecesOf(sizes)) {
      const segment = segments[at] as Bytes | Blob
      const plain =
        segment instanceof Blob ? await this.#read(segment.slice(from, to)) : segment.subarray(from, to)
      const sealed = chain.seal(plain)
      if (isApart) this.raw.put(table, { operationId: [row.operationId, count++], sealed } as never)
      else pieces.push(sealed)
      if (this.#isTaskFull(plain.length)) await this.#nextTask()
    }
    this.raw.put(table, (isApart ? row : { ...row, sealed: pieces }) as never)
  }

  async #openPieces(table: TableName, row: Row, chain: Chain): Promise<object | undefined> {
    const { sizes, sealed } = row
    if (!Array.isArray(sizes)) return
    let segments: Bytes[] | undefined
    let count = 0
    for (const [at, from] of piecesOf(sizes)) {
      const piece = sealed
        ? (sealed as ArrayBuffer[])[count++]
        : ((await this.raw.get(table, [row.operationId ?? '', count++] as Key)) as Row | undefined)?.sealed
      const plain = chain.unseal(piece)
      if (!plain) return
      // Only the first piece shows that the sizes are true.
      segments ??= sizes.map((size) => new Uint8Array(size))
      segments[at]?.set(plain, from)
      if (this.#isTaskFull(plain.length)) await this.#nextTask()
    }
    return segments && (decode(segments) as object)
  }

  /** A file's bytes come in a later task, and IndexedDB would commit meanwhile unless it were kept busy. */
  async #read(part: Blob): Promise<Bytes> {
    let isRead = false
    const reading = part.arrayBuffer().catch((error) => {
      throw new HoldpostError(
        'invalid_input',
        `A file in the value cannot be read: ${messageOf(error)}`,
        error,
      )
    })
    const end = (): void => {
      isRead = true
    }
    reading.then(end, end)
    while (this.raw.endsWhenIdle && !isRead) await this.#nextTask()
    return new Uint8Array(await reading)
  }

  #isTaskFull(bytes: number): boolean {
    this.#bytesInTask += bytes
    return this.#bytesInTask >= BYTES_PER_TASK
  }

  /** Inside a transaction, only waiting for a read lets the page's other tasks run. */
  #nextTask(): Promise<unknown> {
    this.#bytesInTask = 0
    return this.raw.get('meta', '')
  }
}
