import type { LiveListRead } from 'holdpost/live'
import { useDraft } from 'holdpost/react'
import type { FormEvent, ReactNode } from 'react'
import type { Document, Label } from '../../shared.js'
import { DOCUMENT, documentUrl } from '../entities.js'
import { outbox } from '../outbox.js'
import { useDocument } from '../reads.js'
import { useStrings } from '../strings/index.js'
import { isFirstClick, useAction } from '../use-action.js'
import { deleteDocument } from '../writes.js'
import { Assistant } from './assistant.js'
import { LabelForm } from './label-form.js'
import { Notices } from './notices.js'
import { StateChip } from './state-chip.js'

export function Editor({ id, labels }: { id: string; labels: LiveListRead<Label> }): ReactNode {
  const strings = useStrings()
  const entityId = DOCUMENT + id
  const read = useDocument(id)
  const draft = useDraft(outbox, entityId, read)
  const [message, run] = useAction()
  const { value, baseRevision, dirty } = draft
  const isNew = baseRevision === null && !read.value
  // The draft may hear of a document's first save a moment before the read does.
  const isCatchingUp = read.state === 'draft' && !dirty
  const isGone = draft.ready && !read.value && read.source !== 'none' && !isNew && !isCatchingUp

  if (!value || (isGone && !dirty)) {
    const isMissing = draft.ready && !read.value && !read.loading
    const words = isGone ? strings.gone : isMissing ? strings.notOnDevice : strings.ui.loading
    return <p className="card welcome note">{draft.error?.message ?? words}</p>
  }
  const { title } = value

  const submit = (): Promise<unknown> =>
    draft.submit({ method: 'PUT', url: documentUrl(id), meta: { name: title } })

  function save(event: FormEvent): void {
    event.preventDefault()
    if (dirty) run(submit)
  }

  async function remove(): Promise<void> {
    if (!confirm(strings.confirmDelete)) return
    // The delete is conditional on what the typing began from, and its review compares with that.
    const { baseValue, revision } = (await outbox.draft<Document>(entityId).get()) ?? {}
    const isSaved = !isNew && !isGone
    if (isSaved) await deleteDocument({ id, title, draftRevision: revision }, { baseRevision, baseValue })
    location.hash = ''
    if (!isSaved) await draft.discard()
  }

  return (
    <section className="card editor" aria-labelledby="editor">
      <div className="row spread">
        <h2 id="editor">{strings.document}</h2>
        <StateChip state={dirty || isNew ? 'draft' : read.state} />
      </div>
      <Notices entityId={entityId} draft={draft} isGone={isGone} />
      <form className="stack" onSubmit={save}>
        <label>
          {strings.title}
          <input
            name="title"
            // biome-ignore lint/a11y/noAutofocus: the person has just asked for a new document
            autoFocus={isNew && !dirty}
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
          <button type="submit" name="save" className="primary" aria-disabled={!dirty}>
            {strings.save}
          </button>
          {dirty && read.value && (
            <button
              type="button"
              name="discard"
              onClick={() => confirm(strings.confirmDiscard) && run(draft.discard)}
            >
              {strings.discardDraft}
            </button>
          )}
          <button
            type="button"
            name="delete"
            className="end"
            onClick={(event) => isFirstClick(event) && run(remove)}
          >
            {strings.delete}
          </button>
        </div>
        <p role="alert" className="danger">
          {message}
        </p>
      </form>
      <div className="tools">
        <LabelForm id={id} title={title} labels={labels} />
        <Assistant id={id} save={dirty ? submit : undefined} />
      </div>
    </section>
  )
}
