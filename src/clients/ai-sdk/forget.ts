import { sizeOf } from '../../core/replies.js'
import type { Outbox } from '../../outbox/api.js'
import { extensionOf } from '../../outbox/extension.js'
import type { Transaction } from '../../outbox/store/transaction.js'
import { EMPTY } from './conversation.js'
import { StoredChat } from './stored-chat.js'
import { withStop } from './turns.js'

/** Deletes all of a chat from the device, and takes back what it has not sent. */
export async function forget(outbox: Outbox, chatId: string): Promise<void> {
  const chat = new StoredChat(outbox, chatId)
  await chat.update((conversation) => {
    const { turns, importedUpTo } = withStop(conversation)
    const bare = turns.map((turn) => ({
      ...turn,
      results: [],
      saved: undefined,
      request: { ...turn.request, body: {} },
    }))
    return { ...EMPTY, turns: bare, importedUpTo }
  })
  // A request that is in flight lands first. Offline, a cancel may have to wait, and its turn stays for that.
  if (chat.conversation.turns.length) await outbox.flush().then(() => chat.update())
  await extensionOf(outbox).queue.afterEarlier(async (tx) => {
    await emptyReceipts(tx, chat.entityId)
    const { entries, turns } = (await chat.load(tx)).conversation
    if (!entries.length && !turns.length) chat.records.delete(tx)
    tx.news.entityIds.add(chat.entityId)
  })
}

/** The receipts themselves stay until they are pruned, since later ones link to them. */
async function emptyReceipts(tx: Transaction, entityId: string): Promise<void> {
  for (const { body, response, meta, conflictReason, ...receipt } of await tx.receipts.latest(entityId)) {
    const freed = Math.min(receipt.bytes, (body?.length ?? 0) + sizeOf(response?.body))
    tx.meta.ledger.bytes -= freed
    tx.receipts.put({ ...receipt, bytes: receipt.bytes - freed })
  }
}
