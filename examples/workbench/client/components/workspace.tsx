import type { LabelOf } from 'holdpost/ui'
import { type ReactNode, useEffect } from 'react'
import type { Label, ListedDocument, Task } from '../../shared.js'
import { DOCUMENT, idOf, LABEL, TASK } from '../entities.js'
import { useServerList } from '../lists.js'
import { outbox } from '../outbox.js'
import { keepDocuments } from '../reads.js'
import { useOpenId } from '../route.js'
import { fieldLabels, useStrings } from '../strings/index.js'
import { DocumentList } from './document-list.js'
import { Editor } from './editor.js'
import { FaultControls } from './fault-controls.js'
import { LabelForm } from './label-form.js'
import { Tasks } from './tasks.js'

export function Workspace(): ReactNode {
  const strings = useStrings()
  const openId = useOpenId()
  const documents = useServerList<ListedDocument>(DOCUMENT, '/api/documents')
  const labels = useServerList<Label>(LABEL, '/api/labels')
  const tasks = useServerList<Task>(TASK, '/api/tasks')
  useEffect(() => keepDocuments(documents.items ?? []), [documents.items])

  const names = new Map([
    // A document whose delete is queued is in no view.
    ...(documents.items ?? []).map(({ id, title }) => [DOCUMENT + id, title] as const),
    ...(documents.views ?? []).map(
      ({ entityId, value }) => [entityId, value?.title || strings.untitled] as const,
    ),
    ...(tasks.views ?? []).map(({ entityId, value }) => [entityId, value?.query] as const),
  ])
  const labelOf: LabelOf = ({ entityId, method }) => {
    if (entityId.startsWith(TASK)) return [strings.task, names.get(entityId)].filter(Boolean).join(': ')
    const title = names.get(DOCUMENT + idOf(entityId)) ?? strings.document
    if (entityId.startsWith(LABEL)) return `${strings.label}: ${title}`
    return method === 'DELETE' ? `${strings.delete}: ${title}` : title
  }

  return (
    <main>
      <DocumentList documents={documents.views} labels={labels.views} openId={openId} />
      <div className="column">
        {openId ? (
          <Editor
            key={openId}
            id={openId}
            isOnServer={documents.items?.some(({ id }) => id === openId)}
            labelOf={labelOf}
          >
            <LabelForm
              id={openId}
              view={labels.views?.find(({ entityId }) => entityId === LABEL + openId)}
              baseRevision={labels.items?.find(({ id }) => id === openId)?.revision}
            />
          </Editor>
        ) : (
          <section className="card welcome">
            <h2>{strings.welcome}</h2>
            <p className="note">{strings.welcomeHelp}</p>
          </section>
        )}
        <Tasks tasks={tasks.views} />
      </div>
      <holdpost-panel
        outbox={outbox}
        strings={strings.ui}
        labelOf={labelOf}
        fieldLabelOf={fieldLabels(strings)}
        quiet
      />
      <FaultControls openId={openId} />
    </main>
  )
}
