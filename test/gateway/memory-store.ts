import { bodyOf } from '../../src/gateway/core/attempt.js'
import type { Body } from '../../src/gateway/core/ports.js'
import { type GatewayStore, type KeyId, type KeyRecord, nameOf } from '../../src/gateway/core/store.js'

interface Row {
  id: KeyId
  json: string
  parts: Map<string, Uint8Array>
}

export interface MemoryGatewayStore extends GatewayStore {
  /** Ends the process: its begun tries count as abandoned, and every later call rejects. */
  close(): Promise<void>
}

/** A gateway's tables in memory. They outlive the processes that open them. */
export class MemoryGatewayDatabase {
  readonly id: string
  readonly #rows = new Map<string, Row>()
  readonly #floors = new Map<string, number>()
  readonly #alive = new Set<string>()
  #opened = 0

  constructor(id = 'memory') {
    this.id = id
  }

  /** For checks. */
  records(): (KeyId & KeyRecord)[] {
    return [...this.#rows.values()].map(({ id, json }) => ({ ...id, ...JSON.parse(json) }))
  }

  /** Each call does all its work before it first yields, so a wrapper can put delays and faults around it. */
  open(): MemoryGatewayStore {
    const process = `process-${++this.#opened}`
    const [rows, floors, alive] = [this.#rows, this.#floors, this.#alive.add(process)]
    const floorName = (id: KeyId, clientId = '') => nameOf({ ...id, key: clientId })
    const requireOpen = () => {
      if (!alive.has(process)) throw new Error('The store is closed.')
    }
    return {
      id: this.id,
      process,
      async update(steps) {
        requireOpen()
        const staged = new Map<string, Row>()
        for (const { id, clientId, decide } of steps) {
          const row = staged.get(nameOf(id)) ?? rows.get(nameOf(id))
          const floor = floors.get(floorName(id, clientId)) ?? -1
          const change = decide({ record: row && JSON.parse(row.json), floor })
          if (!change) continue
          const parts = new Map(row?.parts)
          for (const part of change.parts ?? []) parts.set(`${part.try}/${part.index}`, part.bytes)
          staged.set(nameOf(id), { id, json: JSON.stringify(change.record), parts })
        }
        for (const [name, row] of staged) rows.set(name, row)
      },
      async readParts(id, tryNumber, fromIndex) {
        requireOpen()
        const parts = rows.get(nameOf(id))?.parts
        const found: Uint8Array[] = []
        for (let index = fromIndex; parts?.has(`${tryNumber}/${index}`); index++)
          found.push(parts.get(`${tryNumber}/${index}`) as Uint8Array)
        return found
      },
      isAlive: async (other) => other === process || alive.has(other),
      async prune(touchedBefore, limit) {
        requireOpen()
        const old = [...rows.values()]
          .map(({ id, json }) => ({ id, record: JSON.parse(json) as KeyRecord }))
          .filter(({ record }) => record.touchedAt < touchedBefore)
          .sort((a, b) => a.record.touchedAt - b.record.touchedAt)
          .slice(0, limit)
        for (const { id, record } of old) {
          rows.delete(nameOf(id))
          const name = floorName(id, record.send?.clientId)
          if (record.send) floors.set(name, Math.max(floors.get(name) ?? -1, record.send.number))
        }
        return old.length
      },
      close: async () => void alive.delete(process),
    }
  }
}

export async function spoolInMemory(source: AsyncIterable<Uint8Array>): Promise<Body> {
  const chunks: Uint8Array[] = []
  for await (const chunk of source) chunks.push(chunk)
  return bodyOf(chunks)
}
