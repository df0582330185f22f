import type { OperationRecord, ReceiptRecord } from '../../core/records.js'

/** What a transaction did, for those who listen once it has committed. */
export class News {
  readonly entityIds = new Set<string>()
  /** The drafts that changed and stayed dirty or clean, each with the first revision that surely has the change. */
  readonly draftIds = new Map<string, number>()
  readonly receipts: ReceiptRecord[] = []
  readonly renamed: [from: string, to: string][] = []
  /** A lane has become ready since the runner last looked. */
  runnable = false
  /** The operations that have entered the queue, if any has. */
  inserted?: OperationRecord[]
}
