/** A frame is a length in four bytes, and that many bytes. An empty one says that some were dropped. */
const HEAD_BYTES = 4

export function frameOf(bytes: Uint8Array): Buffer {
  const head = Buffer.alloc(HEAD_BYTES)
  head.writeUInt32BE(bytes.length)
  return Buffer.concat([head, bytes])
}

/** Gives the function that takes a stream's chunks. */
export function frameReader(onFrame: (bytes: Buffer) => void): (chunk: Buffer) => void {
  let chunks: Buffer[] = []
  let size = 0
  let needed = HEAD_BYTES
  return (chunk) => {
    chunks.push(chunk)
    size += chunk.length
    if (size < needed) return
    let rest = Buffer.concat(chunks)
    for (;;) {
      needed = HEAD_BYTES + (rest.length < HEAD_BYTES ? 0 : rest.readUInt32BE())
      if (rest.length < needed) break
      onFrame(rest.subarray(HEAD_BYTES, needed))
      rest = rest.subarray(needed)
    }
    chunks = [rest]
    size = rest.length
  }
}
