import { draftStateOf } from '../../core/drafts.js'
import type { DraftState } from '../../core/types.js'
import type { Draft } from '../api.js'
import { storedName } from '../ledger/local-ids.js'
import type { Ports } from '../ports.js'
import { checkEntityId } from '../queue/freeze.js'
import { type Desk, Editor } from './editor.js'
import type { SaveParts } from './save.js'

export class Drafts {
  readonly #desk: Desk

  constructor(parts: SaveParts & { ports: Pick<Ports, 'uuid' | 'clock'> }) {
    this.#desk = { ...parts, owner: parts.ports.uuid(), editors: 0, stored: new Map() }
  }

  list<Value>(given = ''): Promise<DraftState<Value>[]> {
    return this.#desk.database.read(async (tx) => {
      const drafts = await tx.drafts.dirty(await storedName(tx, given))
      return drafts.map((draft) => draftStateOf<Value>(draft, this.#desk.owner))
    })
  }

  open<Value>(name: string): Draft<Value> {
    checkEntityId(name)
    // Apps pass a draft's functions on by themselves, and keep it in proxies, where private fields fail.
    return { ...new Editor<Value>(this.#desk, name) }
  }
}
