import { HoldpostError } from 'holdpost'
import type { UseDraftResult } from 'holdpost/react'
import type { ReactNode } from 'react'
import type { Document } from '../../shared.js'
import { suggest } from '../assistant.js'
import { useStrings } from '../strings/index.js'
import { useAction } from '../use-action.js'

export function Assistant({ draft, value }: { draft: UseDraftResult<Document>; value: Document }): ReactNode {
  const strings = useStrings()
  const [message, run] = useAction()

  async function fillIn(): Promise<string> {
    // The revision that the agent read. Whatever is typed while it thinks makes the update fail.
    const ifRevision = draft.revision
    const change = await suggest(value, strings.facts)
    if (Object.keys(change).length === 0) return strings.nothingToFillIn
    try {
      await draft.update(change, { ifRevision })
      return strings.filledIn
    } catch (error) {
      if (error instanceof HoldpostError && error.code === 'draft_changed') return strings.typedMeanwhile
      throw error
    }
  }

  return (
    <div className="stack assistant">
      <h3>{strings.assistant}</h3>
      <div className="row">
        <button type="button" name="fill-in" onClick={() => run(fillIn)}>
          {strings.fillIn}
        </button>
      </div>
      <p className="note">{strings.assistantHelp}</p>
      <p role="status">{message}</p>
    </div>
  )
}
