/** IndexedDB's cost is for each request, so receipts that one entity gets together share a record. */
import type { ReceiptBlock, ReceiptRecord } from './records.js'

// Reading one receipt reads its block, and from 64 KiB Chromium keeps a record in a file of its own.
const MAX_BLOCK_BYTES = 32_768

/** `receipts` ascend by id. */
export function toBlocks(receipts: ReceiptRecord[]): ReceiptBlock[] {
  const blocks: ReceiptBlock[] = []
  let earlier: ReceiptRecord[] = []
  let bytes = 0
  for (const [index, receipt] of receipts.entries()) {
    const next = receipts[index + 1]
    bytes += receipt.bytes
    if (next?.entityId === receipt.entityId && bytes + next.bytes <= MAX_BLOCK_BYTES) {
      earlier.push(receipt)
      continue
    }
    const aliases = earlier.map(({ operationId }) => operationId)
    blocks.push(earlier.length ? { ...receipt, earlier, aliases } : receipt)
    earlier = []
    bytes = 0
  }
  return blocks
}

export function receiptsIn({ earlier = [], aliases, ...last }: ReceiptBlock): ReceiptRecord[] {
  return [...earlier, last]
}
