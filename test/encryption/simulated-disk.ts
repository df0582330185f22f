/**
 * In the simulator's process, this puts the encrypted store between each outbox and its disk. The checks
 * read records, so each write also goes to the disk's own tables in the clear. The outbox never reads from those.
 */
import { deepStrictEqual } from 'node:assert'
import type { StoreTransaction } from '../../src/outbox/store/schema.js'
import { Disk } from '../simulation/world/disk.js'
import { type Change, Tables } from '../simulation/world/tables.js'
import { encrypted } from './stores.js'

const { requests, undo, redo } = Tables.prototype
const { connect } = Disk.prototype
const sealedTables = new WeakMap<Tables, Tables>()
const sealedChanges = new WeakMap<Change[], Change[]>()
const inTheClear = new WeakMap<StoreTransaction, StoreTransaction>()

const tableMethods = {
  requests(changes?: Change[]) {
    if (!sealedTables.has(this)) sealedTables.set(this, new Tables())
    if (changes) sealedChanges.set(changes, [])
    const sealed = requests.call(sealedTables.get(this), sealedChanges.get(changes))
    inTheClear.set(sealed, requests.call(this, changes))
    return sealed
  },
  undo(changes: Change[]) {
    undo.call(this, changes)
    undo.call(sealedTables.get(this), sealedChanges.get(changes))
  },
  redo(changes: Change[]) {
    redo.call(this, changes)
    redo.call(sealedTables.get(this), sealedChanges.get(changes))
  },
}

/** Each read must also give just what the plain tables have. */
function mirrored(sealed: StoreTransaction, plain: StoreTransaction) {
  const both =
    (method: string) =>
    (...given) => [sealed[method](...given), plain[method](...given)]
  const compared =
    (method: string) =>
    async (...given) => {
      const [result, expected] = await Promise.all(both(method)(...given))
      // The outbox takes a failed transaction in its stride, but the simulator fails a seed for a stray rejection.
      try {
        deepStrictEqual(result, expected)
      } catch (error) {
        void Promise.reject(error)
      }
      return result
    }
  return {
    get: compared('get'),
    range: compared('range'),
    keys: compared('keys'),
    put: both('put'),
    delete: both('delete'),
  }
}

function connectEncrypted(this: Disk, tab) {
  const disk = connect.call(this, tab)
  let plain: StoreTransaction
  const store = encrypted({
    ...disk,
    transact: (mode, work) =>
      disk.transact(mode, (sealed) => {
        plain = inTheClear.get(sealed)
        return work(sealed)
      }),
  })
  return {
    ...disk,
    transact: (mode, work) =>
      store.transact(mode, (sealed) => {
        tab.world.count('encrypted transaction')
        return work(mirrored(sealed, plain))
      }),
  }
}

export function encryptDisks() {
  Object.assign(Tables.prototype, tableMethods)
  Disk.prototype.connect = connectEncrypted
}
