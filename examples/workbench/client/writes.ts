/** Every write of the app but the editor's save, which submits its draft. */
import { defineMutation } from 'holdpost'
import type { Document, Label, Task } from '../shared.js'
import { DOCUMENT, documentUrl, LABEL, labelUrl, TASK } from './entities.js'
import { outbox } from './outbox.js'

/** Starts the draft of a document that the server must not have yet, and gives its id. */
export async function startDocument(): Promise<string> {
  const id = crypto.randomUUID()
  await outbox.draft<Document>(DOCUMENT + id).load({ value: { title: '', text: '' }, baseRevision: null })
  return id
}

export async function createDocument(value: Document): Promise<void> {
  const id = await startDocument()
  const draft = outbox.draft<Document>(DOCUMENT + id)
  await draft.set(value)
  await draft.submit({ method: 'PUT', url: documentUrl(id) })
}

export const deleteDocument = defineMutation(outbox, {
  name: 'deleteDocument',
  entityId: (id: string) => DOCUMENT + id,
  request: (id) => ({ method: 'DELETE', url: documentUrl(id) }),
})

export const setLabel = defineMutation(outbox, {
  name: 'setLabel',
  entityId: ({ id }: Label) => LABEL + id,
  request: ({ id, label }) => ({ method: 'PUT', url: labelUrl(id), body: { label } }),
  onConflict: 'last-write-wins',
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
  }),
  optimistic: (_task: Task | undefined, { id, query }): Task => ({ id, query }),
})

/** Lanes run side by side, so a search has to wait for the saves before it, or it could miss them. */
export async function search(query: string): Promise<void> {
  const saves = (await outbox.list()).filter(({ entityId }) => entityId.startsWith(DOCUMENT))
  const lastOfLane = new Map(saves.map(({ entityId, operationId }) => [entityId, operationId]))
  for (const { entityId, review } of saves) if (review) lastOfLane.delete(entityId)
  await submitTask({ id: crypto.randomUUID(), query, dependsOn: [...lastOfLane.values()] })
}
