import { withoutSecrets } from '../../core/blanking.js'
import type { Outbox } from '../api.js'

/** The queue with its bodies, the unsent drafts, the ledger and the status as JSON text, for support. Secrets are blanked. */
export async function exportQueue(outbox: Outbox): Promise<string> {
  // Drafts, then operations, then receipts: a write that moves on meanwhile appears twice instead of never.
  const drafts = await outbox.drafts()
  // A wait's explanation can quote the answer to another write, which may hold that one's secret.
  const operations = (await outbox.list({ withBodies: true })).map(({ value, waitingFor, ...operation }) => ({
    ...operation,
    waitingFor: waitingFor && { ...waitingFor, explanation: undefined },
  }))
  const receipts = await outbox.receipts()
  const exported = {
    exportedAt: new Date(),
    status: withoutSecrets(outbox.status),
    drafts: drafts.map(withoutSecrets),
    operations: operations.map(withoutSecrets),
    receipts: receipts.map(withoutSecrets),
  }
  return JSON.stringify(exported, null, 2)
}
