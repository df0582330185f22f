import { type UseDraftResult, useOperations } from 'holdpost/react'
import type { LabelOf, ReviewElement } from 'holdpost/ui'
import { type ReactNode, useRef } from 'react'
import type { Document } from '../../shared.js'
import { outbox } from '../outbox.js'
import { fieldLabels, useStrings } from '../strings/index.js'

interface Props {
  entityId: string
  draft: UseDraftResult<Document>
  labelOf: LabelOf
}

/** What the open document needs from the person. */
export function Notices({ entityId, draft, labelOf }: Props): ReactNode {
  const strings = useStrings()
  const dialog = useRef<ReviewElement>(null)
  const [operation] = useOperations(outbox, { entityId, needsReview: true, limit: 1 }) ?? []

  return (
    <>
      <div role="status" className="stack">
        {draft.error && <p className="notice">{strings.notStored(draft.error.message)}</p>}
        {operation && (
          <p className="notice">
            {operation.review?.reason === 'conflict'
              ? strings.ui.conflictTitle
              : operation.review?.explanation}
            <button type="button" name="review" onClick={() => dialog.current?.show(operation)}>
              {strings.ui.review}
            </button>
          </p>
        )}
        {draft.clashes.length > 0 && (
          <p className="notice">
            {strings.ui.clashTitle}
            <button type="button" name="clash" onClick={() => dialog.current?.showClash(entityId)}>
              {strings.compare}
            </button>
          </p>
        )}
      </div>
      <holdpost-review
        ref={dialog}
        outbox={outbox}
        strings={strings.ui}
        labelOf={labelOf}
        fieldLabelOf={fieldLabels(strings)}
      />
    </>
  )
}
