/** Records and messages as bytes, in V8's format for `structuredClone`, which every later Node reads. */
import { Deserializer, Serializer } from 'node:v8'
import { HoldpostError, messageOf } from '../core/errors.js'
import { isPlainObject } from '../core/json.js'

/** What is stored in the place of a Blob or a File, which V8's format cannot hold. */
interface StoredBlob {
  type: string
  name?: string
  lastModified?: number
  bytes?: ArrayBuffer
}

// `v8.serialize` would give typed arrays back as views of one shared buffer.
function serialize(value: unknown): Buffer {
  const serializer = new Serializer()
  serializer.writeHeader()
  serializer.writeValue(value)
  return serializer.releaseBuffer()
}

function deserialize(bytes: Uint8Array): unknown {
  const deserializer = new Deserializer(bytes)
  deserializer.readHeader()
  return deserializer.readValue()
}

function hasBlob(value: unknown): boolean {
  if (typeof value !== 'object' || !value) return false
  if (Array.isArray(value)) return value.some(hasBlob)
  if (isPlainObject(value)) return Object.values(value).some(hasBlob)
  return value instanceof Map || value instanceof Set ? hasBlob([...value]) : value instanceof Blob
}

/** A copy of the containers, with whatever `swap` gives in the place of an object. */
function swapped(value: unknown, swap: (object: object) => unknown): unknown {
  if (typeof value !== 'object' || !value) return value
  const other = swap(value)
  if (other) return other
  if (Array.isArray(value)) return value.map((item) => swapped(item, swap))
  if (isPlainObject(value))
    return Object.fromEntries(swapped(Object.entries(value), swap) as [string, unknown][])
  if (value instanceof Map) return new Map(swapped([...value], swap) as [unknown, unknown][])
  return value instanceof Set ? new Set(swapped([...value], swap) as unknown[]) : value
}

/** Copies the value at once. Gives a promise only if it has to read a Blob. */
export function encodeValue(value: unknown): Buffer | Promise<Buffer> {
  if (!hasBlob(value)) return serialize([value])
  const standIns = new Map<Blob, StoredBlob>()
  const standInFor = (blob: object): StoredBlob | undefined => {
    if (!(blob instanceof Blob)) return
    const { type, name, lastModified } = blob as File
    if (!standIns.has(blob)) standIns.set(blob, { type, name, lastModified })
    return standIns.get(blob)
  }
  // A clone keeps identity, so the list names the very objects that stand in the value.
  const copy = structuredClone([swapped(value, standInFor), ...standIns.values()])
  const reading = [...standIns.keys()].map(async (blob, index) => {
    ;(copy[index + 1] as StoredBlob).bytes = await blob.arrayBuffer()
  })
  return Promise.all(reading).then(
    () => serialize(copy),
    (error) => {
      throw new HoldpostError('invalid_input', `A file cannot be read: ${messageOf(error)}`, error)
    },
  )
}

export function decodeValue(bytes: Uint8Array): unknown {
  const [value, ...standIns] = deserialize(bytes) as [unknown, ...Required<StoredBlob>[]]
  if (!standIns.length) return value
  const blobs = new Map<object, Blob>()
  for (const standIn of standIns) {
    const { bytes, name, ...options } = standIn
    blobs.set(standIn, name === undefined ? new Blob([bytes], options) : new File([bytes], name, options))
  }
  return swapped(value, (object) => blobs.get(object))
}
