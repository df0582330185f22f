import type { Outbox } from '../../index.js'
import { element } from '../dom.js'

const DOWNLOAD_GRACE_MS = 60_000

function bytesAsBase64(_key: string, value: unknown): unknown {
  if (!(value instanceof ArrayBuffer)) return value
  return { base64: btoa(Array.from(new Uint8Array(value), (byte) => String.fromCharCode(byte)).join('')) }
}

/** Saves the queue, with its bodies, and the ledger as a file. */
export async function downloadExport(outbox: Outbox): Promise<void> {
  // In this order, an operation that settles in between appears twice instead of never.
  const operations = await outbox.list({ withBodies: true })
  const receipts = await outbox.receipts()
  const json = JSON.stringify({ exportedAt: new Date(), operations, receipts }, bytesAsBase64, 2)
  const href = URL.createObjectURL(new Blob([json], { type: 'application/json' }))
  element('a', { href, download: 'outbox.json' }).click()
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_GRACE_MS)
}
