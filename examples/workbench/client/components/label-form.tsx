import type { View } from 'holdpost'
import { type FormEvent, type ReactNode, useState } from 'react'
import { type Label, MAX_TITLE_LENGTH } from '../../shared.js'
import { useStrings } from '../strings/index.js'
import { useAction } from '../use-action.js'
import { setLabel } from '../writes.js'
import { StateChip } from './state-chip.js'

interface Props {
  id: string
  view: View<Label> | undefined
  baseRevision: string | undefined
}

export function LabelForm({ id, view, baseRevision }: Props): ReactNode {
  const strings = useStrings()
  const [message, run] = useAction()
  const [typed, setTyped] = useState<{ label: string; isSubmitted?: boolean }>()
  const current = view?.value?.label ?? ''
  // The view takes over once it shows the edit. Any sooner, and the old label would flash.
  if (typed?.isSubmitted && typed.label === current) setTyped(undefined)

  function submit(event: FormEvent): void {
    event.preventDefault()
    if (!typed) return
    setTyped({ ...typed, isSubmitted: true })
    run(() => setLabel({ id, label: typed.label }, { baseRevision }))
  }

  return (
    <form className="stack label" onSubmit={submit}>
      <div className="row">
        <h3 id="label">{strings.label}</h3>
        {view && view.state !== 'committed' && <StateChip state={view.state} />}
      </div>
      <div className="row nowrap">
        <input
          name="label"
          aria-labelledby="label"
          dir="auto"
          autoComplete="off"
          maxLength={MAX_TITLE_LENGTH}
          value={typed?.label ?? current}
          onChange={(event) => setTyped({ label: event.target.value })}
        />
        <button type="submit">{strings.setLabel}</button>
      </div>
      <p className="note">{strings.labelHelp}</p>
      <p role="alert" className="danger">
        {message}
      </p>
    </form>
  )
}
