import type { ReactNode } from 'react'
import type { Label, ListedDocument } from '../../shared.js'
import { DOCUMENT, documentUrl, LABEL } from '../entities.js'
import { outbox } from '../outbox.js'
import { useServerList } from '../reads.js'
import { OPEN_DOCUMENT, useOpenId } from '../route.js'
import { elementWords, useStrings } from '../strings/index.js'
import { DocumentList } from './document-list.js'
import { Editor } from './editor.js'
import { FaultControls } from './fault-controls.js'
import { Tasks } from './tasks.js'

export function Workspace(): ReactNode {
  const strings = useStrings()
  const openId = useOpenId()
  // With `urlOf`, each listed document is kept, and opens offline.
  const documents = useServerList<ListedDocument>(DOCUMENT, '/api/documents', ({ id }) => documentUrl(id))
  const labels = useServerList<Label>(LABEL, '/api/labels')

  return (
    <main>
      <DocumentList documents={documents} labels={labels} openId={openId} />
      <div className="column" id={OPEN_DOCUMENT}>
        {openId ? (
          <Editor key={openId} id={openId} labels={labels} />
        ) : (
          <section className="card welcome">
            <h2>{strings.welcome}</h2>
            <p className="note">{strings.welcomeHelp}</p>
          </section>
        )}
        <holdpost-proposals outbox={outbox} {...elementWords(strings)} />
        <Tasks />
      </div>
      <holdpost-panel outbox={outbox} {...elementWords(strings)} quiet />
      <FaultControls openId={openId} />
    </main>
  )
}
