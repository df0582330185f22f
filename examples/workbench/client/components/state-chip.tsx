import type { SyncState } from 'holdpost'
import type { ReactNode } from 'react'
import { useStrings } from '../strings/index.js'

export function StateChip({ state }: { state: SyncState }): ReactNode {
  const { draft, ui } = useStrings()
  const words = {
    draft,
    waiting: ui.waiting,
    sending: ui.sending,
    needs_review: ui.needsReview,
    committed: ui.committed,
  }
  return (
    <span className="chip" data-state={state}>
      {words[state]}
    </span>
  )
}
