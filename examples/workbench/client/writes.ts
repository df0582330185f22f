/** The writes of documents and tasks. A document's save and its label submit a draft instead. */
import { defineMutation } from 'holdpost'
import type { Document, Task } from '../shared.js'
import { DOCUMENT, documentUrl, IMPORT, TASK } from './entities.js'
import { outbox } from './outbox.js'

/** Starts the draft of a document that the server must not have yet, and gives its id. */
export async function startDocument(): Promise<string> {
  const id = crypto.randomUUID()
  await outbox.draft<Document>(DOCUMENT + id).load({ value: { title: '', text: '' }, baseRevision: null })
  return id
}

export async function createDocument(id: string, body: Document): Promise<void> {
  await outbox.submit({
    entityId: DOCUMENT + id,
    method: 'PUT',
    url: documentUrl(id),
    body,
    baseRevision: null,
    meta: { name: body.title },
  })
}

interface Deletion {
  id: string
  title: string
  /** The draft's revision when the person chose to delete. */
  draftRevision: number | undefined
}

export const deleteDocument = defineMutation(outbox, {
  name: 'deleteDocument',
  entityId: ({ id }: Deletion) => DOCUMENT + id,
  request: ({ id, title, draftRevision }) => ({
    method: 'DELETE',
    url: documentUrl(id),
    meta: { name: title, draftRevision },
  }),
})

/** The device chooses the id, so that the list knows the task when it arrives ahead of its receipt. */
const submitTask = defineMutation(outbox, {
  name: 'submitTask',
  entityId: ({ id }: Task & { dependsOn: string[] }) => TASK + id,
  request: ({ id, query, dependsOn }) => ({
    method: 'POST',
    url: '/api/tasks',
    body: { id, query },
    dependsOn,
    task: true,
    meta: { name: query },
  }),
  optimistic: (_task: Task | undefined, { id, query }): Task => ({ id, query }),
})

/** Lanes run side by side, so a search has to wait for the saves before it, or it could miss them. */
export async function search(query: string): Promise<void> {
  const saves = (await outbox.list()).filter(({ entityId }) =>
    [DOCUMENT, IMPORT].some((kind) => entityId.startsWith(kind)),
  )
  const lastOfLane = new Map(saves.map(({ entityId, operationId }) => [entityId, operationId]))
  for (const { entityId, review } of saves) if (review) lastOfLane.delete(entityId)
  await submitTask({ id: crypto.randomUUID(), query, dependsOn: [...lastOfLane.values()] })
}
