import { once } from 'node:events'
import { type AddressInfo, connect, createServer } from 'node:net'
import { onTestFinished } from 'vitest'

/** A write as it went over a wire. */
export interface Passage {
  method: string
  path: string
  key?: string
  namesTry: boolean
  bytes: number
  /** Set when its answer begins. */
  status?: number
  /** Its answer was passed on. */
  isAnswered?: boolean
}

/** `hold` keeps the answer back until the connection ends. `reset` ends it at once. */
type Fate = 'hold' | 'reset' | undefined

function writeIn(chunk: Buffer): Passage | undefined {
  const [head] = chunk.toString('latin1').split('\r\n\r\n')
  const [, method, path] = /^(POST|PUT|PATCH|DELETE) (\S+) HTTP\/1/.exec(head) ?? []
  const key = /^idempotency-key: "?([^"\r]+)/im.exec(head)?.[1]
  return method && { method, path, key, namesTry: /^holdpost-try:/im.test(head), bytes: 0 }
}

/** A TCP proxy that changes no byte. Unlike the fault proxy it keeps `Host`, and its resets are real ones. */
export async function startWire(targetPort: number) {
  const resets = new Set<() => void>()
  let isDown = false

  const server = createServer({ noDelay: true }, (near) => {
    near.on('error', () => {})
    if (isDown) {
      wire.refused++
      return near.resetAndDestroy()
    }
    const far = connect({ host: '127.0.0.1', port: targetPort, noDelay: true })
    function reset() {
      resets.delete(reset)
      if (near.writable) near.resetAndDestroy()
      else near.destroy()
      far.destroy()
    }
    resets.add(reset)
    near.on('close', reset)
    far.on('error', reset)

    let write: Passage | undefined
    let fate: Fate
    near.on('data', (chunk: Buffer) => {
      if (!write) {
        write = writeIn(chunk)
        if (write) wire.writes.push(write)
      }
      if (write) write.bytes += chunk.length
      if (write && wire.cutsUpload(write)) reset()
      else far.write(chunk)
    })
    far.on('data', (chunk: Buffer) => {
      if (write && !fate) {
        write.status = Number(chunk.toString('latin1', 9, 12))
        fate = wire.onAnswer(write)
        write.isAnswered = !fate && !near.destroyed
        write = undefined
      }
      if (fate === 'reset') reset()
      else if (!fate) near.write(chunk)
    })
    far.on('end', () => fate || near.end())
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address() as AddressInfo

  const wire = {
    port,
    url: `http://127.0.0.1:${port}`,
    writes: [] as Passage[],
    /** How many connections it has turned away while it was down. */
    refused: 0,
    cutsUpload: (_write: Passage) => false,
    onAnswer: (_write: Passage): Fate => undefined,
    goDown() {
      isDown = true
      for (const reset of resets) reset()
    },
    comeUp() {
      isDown = false
    },
  }
  onTestFinished(() => {
    wire.goDown()
    server.close()
  })
  return wire
}

export type Wire = Awaited<ReturnType<typeof startWire>>
