import { closedError, HoldpostError, unknownOperation } from '../../core/errors.js'
import { toReceipt } from '../../core/receipts.js'
import type { ReceiptRecord } from '../../core/records.js'
import type { Receipt } from '../../core/types.js'
import type { Database } from '../store/database.js'
import type { Notifier } from './notifier.js'

/** Ends one call of `settled`: with the receipt if there is one, and else with the error. */
type Waiter = (receipt?: ReceiptRecord, error?: unknown) => void

/** The calls of `settled` that are still open. */
export class ReceiptWaiters {
  readonly #database: Database
  readonly #waiters = new Map<string, Set<Waiter>>()

  constructor(database: Database, notifier: Pick<Notifier, 'commits' | 'refreshed'>) {
    this.#database = database
    notifier.commits.listen(({ receipts }) => {
      for (const receipt of receipts) this.#end(receipt.operationId, receipt)
    })
    notifier.refreshed.listen(() => {
      const lost = new HoldpostError('storage_lost', 'The operation is gone: the storage was cleared')
      for (const operationId of this.#waiters.keys()) void this.#check(operationId, lost)
    })
  }

  settled(operationId: string, signal?: AbortSignal): Promise<Receipt> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted()
      const waiters = this.#waiters.get(operationId) ?? new Set()
      const abort = (): void => waiter(undefined, signal?.reason)
      const waiter: Waiter = (receipt, error) => {
        waiters.delete(waiter)
        signal?.removeEventListener('abort', abort)
        if (receipt) resolve(toReceipt(receipt))
        else reject(error)
      }
      this.#waiters.set(operationId, waiters.add(waiter))
      signal?.addEventListener('abort', abort)
      void this.#check(operationId)
    })
  }

  close(): void {
    for (const operationId of this.#waiters.keys()) this.#end(operationId, undefined, closedError())
  }

  async #check(operationId: string, ifMissing?: HoldpostError): Promise<void> {
    try {
      const [receipt, queued] = await this.#database.read((tx) =>
        Promise.all([tx.receipts.get(operationId), tx.operations.get(operationId)]),
      )
      if (receipt) this.#end(operationId, receipt)
      else if (!queued) throw ifMissing ?? unknownOperation(operationId)
    } catch (error) {
      this.#end(operationId, undefined, error)
    }
  }

  #end(operationId: string, receipt?: ReceiptRecord, error?: unknown): void {
    for (const waiter of this.#waiters.get(operationId) ?? []) waiter(receipt, error)
    this.#waiters.delete(operationId)
  }
}
