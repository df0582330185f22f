import type { SyncState, View } from 'holdpost'
import type { LiveListRead } from 'holdpost/live'
import { useDrafts, useOperations } from 'holdpost/react'
import { memo, type ReactNode } from 'react'
import type { Document, Label, ListedDocument } from '../../shared.js'
import { DOCUMENT } from '../entities.js'
import { outbox } from '../outbox.js'
import { linkTo } from '../route.js'
import { useStrings } from '../strings/index.js'
import { isFirstClick, useAction } from '../use-action.js'
import { startDocument } from '../writes.js'
import { FileImport } from './file-import.js'
import { StateChip } from './state-chip.js'
import { Unread } from './unread.js'

interface LinkProps {
  id: string
  title: string | undefined
  label: string | undefined
  state: SyncState
  isOpen: boolean
}

const Link = memo(function Link({ id, title, label, state, isOpen }: LinkProps): ReactNode {
  const strings = useStrings()
  return (
    <li>
      <a href={linkTo(id)} aria-current={isOpen && 'page'}>
        <bdi className="name">{title?.trim() || strings.untitled}</bdi>
        {state !== 'committed' && <StateChip state={state} />}
        {label && <bdi className="note">{label}</bdi>}
      </a>
    </li>
  )
})

interface Props {
  documents: LiveListRead<ListedDocument>
  labels: LiveListRead<Label>
  openId: string | undefined
}

export function DocumentList({ documents, labels, openId }: Props): ReactNode {
  const strings = useStrings()
  const [message, run] = useAction()
  const drafts = useDrafts<Document>(outbox, { prefix: DOCUMENT })
  const deletes = useOperations(outbox)?.filter(({ method }) => method === 'DELETE')

  const labelById = new Map(labels.rows.map(({ id, value }) => [id, value?.label]))
  const rows = new Map<string, View<{ title: string }>>(documents.rows.map((view) => [view.entityId, view]))
  // A document that was never saved is in no list but the drafts. One that is being deleted keeps its draft unseen.
  for (const { entityId, value } of drafts ?? []) {
    if (!rows.has(entityId) && deletes?.every((other) => other.entityId !== entityId))
      rows.set(entityId, { entityId, value, state: 'draft' })
  }

  async function start(): Promise<void> {
    location.hash = linkTo(await startDocument())
  }

  return (
    <nav className="card documents" aria-labelledby="documents">
      <h2 id="documents">{strings.documents}</h2>
      <div className="row">
        <button type="button" name="new" onClick={(event) => isFirstClick(event) && run(start)}>
          {strings.newDocument}
        </button>
        <FileImport />
      </div>
      <p role="status">{message}</p>
      <Unread read={documents}>{strings.unread}</Unread>
      {rows.size > 0 && <Unread read={labels}>{strings.labelsUnread}</Unread>}
      {documents.source !== 'none' && drafts && rows.size === 0 && (
        <p className="note">{strings.noDocuments}</p>
      )}
      <ul>
        {[...rows.values()].map(({ entityId, value, state }) => {
          const id = entityId.slice(DOCUMENT.length)
          return (
            <Link
              key={id}
              id={id}
              title={value?.title}
              label={labelById.get(id)}
              state={state}
              isOpen={id === openId}
            />
          )
        })}
      </ul>
    </nav>
  )
}
