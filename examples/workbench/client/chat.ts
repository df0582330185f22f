/** A document's chat is one lane of the outbox: its messages wait in order, and the ledger keeps the answers. */
import { readEntity } from 'holdpost'
import { listProposals, propose } from 'holdpost/agent'
import type { AnswerPart, Document, Message } from '../shared.js'
import { CHAT, DOCUMENT, documentUrl } from './entities.js'
import { outbox } from './outbox.js'
import { user } from './session.js'

/** Kept on a message's operation and receipt, and on the proposal that it leads to. */
export interface ChatMeta {
  name: string
  messageId: string
  baseRevision?: string | null
}

/** The message carries the document as this device shows it, so it need not wait for any save. */
export async function ask(id: string, question: string, language: Message['language']): Promise<void> {
  const subject = { entityId: DOCUMENT + id, url: documentUrl(id), deviceOnly: true }
  const { value = { title: '', text: '' }, baseRevision } = await readEntity<Document>(outbox, subject)
  const body: Message = { id: crypto.randomUUID(), question, language, document: value }
  await outbox.submit({
    entityId: CHAT + id,
    method: 'POST',
    url: '/api/messages',
    body,
    stream: true,
    meta: { name: question, messageId: body.id, baseRevision },
  })
}

/** The last line is left out until it is whole. */
export const partsOf = (lines: string): AnswerPart[] =>
  lines
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))

/** Every tab reads the answer, and each reload does again. Only the first makes the proposal. */
export function proposeOnce(
  id: string,
  operationId: string,
  edit: Partial<Document>,
  by: string,
): Promise<void> {
  const entityId = DOCUMENT + id
  return navigator.locks.request(`workbench-propose/${user}`, async () => {
    const asked = await outbox.receipt(operationId)
    if (!asked) return
    const { messageId, baseRevision } = asked.meta as ChatMeta
    // In this order, since a proposal that is answered moves from the first list to the second.
    const known = [...(await listProposals(outbox, { entityId })), ...(await outbox.receipts({ entityId }))]
    if (known.some(({ meta }) => (meta as ChatMeta | undefined)?.messageId === messageId)) return
    const baseValue = (asked.value as Message).document
    const body = { ...baseValue, ...edit }
    await propose(outbox, {
      entityId,
      method: 'PUT',
      url: documentUrl(id),
      body,
      baseRevision,
      baseValue,
      // What the person has saved since is kept: merged if it is on other lines, and else reviewed.
      onConflict: 'merge',
      meta: { by, name: body.title, messageId },
    })
  })
}
