<script>
// biome-ignore-all lint/correctness/useHookAtTopLevel: these are not React hooks
// biome-ignore-all lint/correctness/noUnusedVariables: the template uses them
// biome-ignore-all lint/correctness/noUnusedImports: the template uses them
import * as holdpost from 'holdpost/svelte'
import { describe, describePages, jobsOf, NOTES, noteAt, outbox, SAY, saveAt } from './app.js'

let id = $state(1)
const own = $state({ id: 1, text: 'own' })
const note = holdpost.useReadEntity(outbox, () => noteAt(id))
const draft = holdpost.useDraft(outbox, () => `note/${id}`, note)
const notes = holdpost.useReadList(outbox, NOTES)
const jobs = holdpost.useReadList(outbox, () => jobsOf(id))
const view = holdpost.useEntity(outbox, 'note/1', own)
const rows = holdpost.useList(outbox, { prefix: 'note/', items: [own], idOf: NOTES.idOf })
const status = holdpost.useStatus(outbox)
const lists = [holdpost.useOperations, holdpost.useReceipts, holdpost.useDrafts, holdpost.useProposals].map(
  (use) => use(outbox),
)
const counts = $derived([status.pending, ...lists.map((list) => list.current?.length)])
const next = () => id++
const composer = holdpost.useDraft(outbox, 'chat')
const sent = holdpost.useReceipts(outbox, { entityId: 'chat', limit: 1 })
const reply = holdpost.useReply(outbox, () => sent.current?.[0]?.operationId)
function send(event) {
  event.preventDefault()
  composer.submit(SAY)
}
</script>

<p id="note">{describe(note)} {note.source}</p>
<p id="notes">{notes.rows.map(describe).join()}</p>
<p id="own">{describe(view.current)},{describe(rows.current?.[0])}</p>
<p id="counts">{counts.join(' ')}</p>
{#if draft.value}<input id="text" bind:value={draft.fields.text} />{/if}
<button type="button" id="save" onclick={() => draft.submit(saveAt(id))}>Save</button>
<button type="button" id="discard" onclick={() => draft.discard()}>Discard</button>
<button type="button" id="refresh" onclick={() => note.refresh()}>Refresh</button>
<button type="button" id="next" onclick={next}>Next</button>
<button type="button" id="rename" onclick={() => (own.text = 'renamed')}>Rename</button>
<button type="button" id="jobs" onclick={jobs.loadMore}>{describePages(jobs)}</button>
<form onsubmit={send}><input id="message" bind:value={composer.value} /><output>{reply.text}</output></form>
