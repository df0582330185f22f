import { useDraft, useEntity } from 'holdpost/react'
import type { LabelOf } from 'holdpost/ui'
import type { FormEvent, ReactNode } from 'react'
import type { Document } from '../../shared.js'
import { DOCUMENT, documentUrl } from '../entities.js'
import { outbox } from '../outbox.js'
import { useRead } from '../reads.js'
import { useStrings } from '../strings/index.js'
import { useAction } from '../use-action.js'
import { deleteDocument } from '../writes.js'
import { Assistant } from './assistant.js'
import { Notices } from './notices.js'
import { StateChip } from './state-chip.js'

interface Props {
  id: string
  /** Unknown until the list has been read. */
  isOnServer: boolean | undefined
  labelOf: LabelOf
  children: ReactNode
}

export function Editor({ id, isOnServer, labelOf, children }: Props): ReactNode {
  const strings = useStrings()
  const entityId = DOCUMENT + id
  const { data, isFetching } = useRead<Document>(documentUrl(id), isOnServer === true)
  const draft = useDraft(
    outbox,
    entityId,
    data && { value: data.value, baseRevision: data.revision, fetchedAt: data.fetchedAt },
  )
  const view = useEntity(outbox, entityId, data?.value, data)
  const [message, run] = useAction()
  const { value, baseRevision } = draft

  if (!value || !view) {
    const isMissing = draft.ready && !value && !data && !isFetching && isOnServer !== undefined
    return (
      <p className="card welcome note">
        {draft.error?.message ?? (isMissing ? strings.notOnDevice : strings.ui.loading)}
      </p>
    )
  }

  const isBlank = baseRevision === null && !draft.dirty && view.value === undefined

  function save(event: FormEvent): void {
    event.preventDefault()
    if (draft.dirty) run(() => draft.submit({ method: 'PUT', url: documentUrl(id) }))
  }

  async function remove(): Promise<void> {
    if (!confirm(strings.confirmDelete)) return
    const wasNeverSaved = isBlank || (baseRevision === null && view?.state === 'draft')
    if (!wasNeverSaved) await deleteDocument(id, { baseRevision, baseValue: value })
    location.hash = ''
    await outbox.draft(entityId).discard()
  }

  return (
    <section className="card editor" aria-labelledby="editor">
      <div className="row spread">
        <h2 id="editor">{strings.document}</h2>
        <StateChip state={draft.dirty || isBlank ? 'draft' : view.state} />
      </div>
      <Notices entityId={entityId} draft={draft} labelOf={labelOf} />
      <form className="stack" onSubmit={save}>
        <label>
          {strings.title}
          <input
            name="title"
            // biome-ignore lint/a11y/noAutofocus: the person has just asked for a new document
            autoFocus={isBlank}
            dir="auto"
            autoComplete="off"
            value={value.title}
            onChange={(event) => draft.set({ ...value, title: event.target.value })}
          />
        </label>
        <label>
          {strings.text}
          <textarea
            name="text"
            dir="auto"
            rows={9}
            value={value.text}
            onChange={(event) => draft.set({ ...value, text: event.target.value })}
          />
        </label>
        <div className="row">
          <button type="submit" name="save" className="primary" aria-disabled={!draft.dirty}>
            {strings.save}
          </button>
          {draft.dirty && data && view.state === 'draft' && (
            <button
              type="button"
              name="discard"
              onClick={() => confirm(strings.confirmDiscard) && run(draft.discard)}
            >
              {strings.discardDraft}
            </button>
          )}
          <button type="button" name="delete" className="end" onClick={() => run(remove)}>
            {strings.delete}
          </button>
        </div>
        <p role="alert" className="danger">
          {message}
        </p>
      </form>
      <div className="tools">
        <Assistant draft={draft} value={value} />
        {children}
      </div>
    </section>
  )
}
