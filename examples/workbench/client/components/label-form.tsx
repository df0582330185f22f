import type { LiveListRead } from 'holdpost/live'
import { useDraft } from 'holdpost/react'
import type { FormEvent, ReactNode } from 'react'
import { type Label, MAX_TITLE_LENGTH } from '../../shared.js'
import { LABEL, labelUrl } from '../entities.js'
import { outbox } from '../outbox.js'
import { useStrings } from '../strings/index.js'
import { useAction } from '../use-action.js'
import { StateChip } from './state-chip.js'
import { Unread } from './unread.js'

interface Props {
  id: string
  title: string
  labels: LiveListRead<Label>
}

export function LabelForm({ id, title, labels }: Props): ReactNode {
  const strings = useStrings()
  const [message, run] = useAction()
  const row = labels.rows.find((label) => label.id === id)
  const saved = { value: { label: row?.value?.label ?? '' }, baseRevision: row?.baseRevision }
  const draft = useDraft(outbox, LABEL + id, labels.source === 'none' && !row ? undefined : saved)
  // Only the draft's value is shown: `saved` is ahead of it while it loads, and the field would step back.
  const { value } = draft
  const state = draft.dirty ? 'draft' : (row?.state ?? 'committed')

  function submit(event: FormEvent): void {
    event.preventDefault()
    if (!value) return
    // Setting the same label again is a new edit, which wins over what others have set since.
    draft.set(value)
    run(() =>
      draft.submit({
        method: 'PUT',
        url: labelUrl(id),
        onConflict: 'last-write-wins',
        meta: { name: title },
      }),
    )
  }

  return (
    <form className="stack label" onSubmit={submit}>
      <div className="row">
        <h3 id="label">{strings.label}</h3>
        {state !== 'committed' && <StateChip state={state} />}
      </div>
      <div className="row nowrap">
        <input
          name="label"
          aria-labelledby="label"
          dir="auto"
          autoComplete="off"
          maxLength={MAX_TITLE_LENGTH}
          value={value?.label ?? ''}
          onChange={(event) => draft.set({ label: event.target.value })}
        />
        <button type="submit" disabled={!value}>
          {strings.setLabel}
        </button>
      </div>
      <Unread read={labels}>{strings.labelUnread}</Unread>
      <p className="note">{strings.labelHelp}</p>
      <p role="alert" className="danger">
        {message || draft.error?.message}
      </p>
    </form>
  )
}
