import * as holdpost from 'holdpost/react'
import { StrictMode, useState, version } from 'react'
import { createRoot } from 'react-dom/client'
import { describe, describePages, jobsOf, NOTES, noteAt, outbox, SAY, saveAt } from './app.js'

function App() {
  const [id, setId] = useState(1)
  const [own, setOwn] = useState({ id: 1, text: 'own' })
  const note = holdpost.useReadEntity(outbox, noteAt(id))
  const draft = holdpost.useDraft(outbox, `note/${id}`, note)
  const notes = holdpost.useReadList(outbox, NOTES)
  const jobs = holdpost.useReadList(outbox, jobsOf(id))
  const view = holdpost.useEntity(outbox, 'note/1', own)
  const rows = holdpost.useList(outbox, { prefix: 'note/', items: [own], idOf: NOTES.idOf })
  const counts = [
    holdpost.useStatus(outbox).pending,
    holdpost.useOperations(outbox)?.length,
    holdpost.useReceipts(outbox)?.length,
    holdpost.useDrafts(outbox)?.length,
    holdpost.useProposals(outbox)?.length,
  ]
  const composer = holdpost.useDraft(outbox, 'chat')
  const sent = holdpost.useReceipts(outbox, { entityId: 'chat', limit: 1 })
  const reply = holdpost.useReply(outbox, sent?.[0]?.operationId)
  function send(event) {
    event.preventDefault()
    composer.submit(SAY)
  }
  return (
    <>
      <p id="note">{`${describe(note)} ${note.source}`}</p>
      <p id="notes">{notes.rows.map(describe).join()}</p>
      <p id="own">{`${describe(view)},${describe(rows?.[0])}`}</p>
      <p id="counts">{counts.join(' ')}</p>
      {draft.value && (
        <input
          id="text"
          value={draft.value.text}
          onChange={({ target }) => draft.set({ ...draft.value, text: target.value })}
        />
      )}
      <button type="button" id="save" onClick={() => draft.submit(saveAt(id))}>
        Save
      </button>
      <button type="button" id="discard" onClick={() => draft.discard()}>
        Discard
      </button>
      <button type="button" id="refresh" onClick={() => note.refresh()}>
        Refresh
      </button>
      <button type="button" id="next" onClick={() => setId(id + 1)}>
        Next
      </button>
      <button type="button" id="rename" onClick={() => setOwn({ ...own, text: 'renamed' })}>
        Rename
      </button>
      <button type="button" id="jobs" onClick={jobs.loadMore}>
        {describePages(jobs)}
      </button>
      <form onSubmit={send}>
        <input
          id="message"
          value={composer.value ?? ''}
          onChange={({ target }) => composer.set(target.value)}
        />
        <output>{reply.text}</output>
      </form>
    </>
  )
}

const root = createRoot(document.getElementById('root'))
root.render(
  <StrictMode>
    <App />
  </StrictMode>,
)
Object.assign(window, { version, unmount: () => root.unmount() })
