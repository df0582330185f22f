// biome-ignore-all lint/correctness/useHookAtTopLevel: these are not React hooks
import * as holdpost from 'holdpost/vue'
import { createApp, reactive, ref, version } from 'vue'
import { describe, describePages, jobsOf, NOTES, noteAt, outbox, SAY, saveAt } from './app.js'

const app = createApp({
  setup() {
    const id = ref(1)
    const own = reactive({ id: 1, text: 'own' })
    const note = holdpost.useReadEntity(outbox, () => noteAt(id.value))
    const { value: text, fields, submit, discard } = holdpost.useDraft(outbox, () => `note/${id.value}`, note)
    const { value: message, submit: send } = holdpost.useDraft(outbox, 'chat')
    const sent = holdpost.useReceipts(outbox, { entityId: 'chat', limit: 1 })
    return {
      ...{ message, send, SAY },
      reply: holdpost.useReply(outbox, () => sent.value?.[0]?.operationId).text,
      ...{ id, own, text, fields, submit, discard, describe, describePages, saveAt },
      note: reactive(note),
      notes: holdpost.useReadList(outbox, NOTES).rows,
      jobs: reactive(holdpost.useReadList(outbox, () => jobsOf(id.value))),
      view: holdpost.useEntity(outbox, 'note/1', own),
      rows: holdpost.useList(outbox, { prefix: 'note/', items: [own], idOf: NOTES.idOf }),
      pending: holdpost.useStatus(outbox).pending,
      operations: holdpost.useOperations(outbox),
      receipts: holdpost.useReceipts(outbox),
      drafts: holdpost.useDrafts(outbox),
      proposals: holdpost.useProposals(outbox),
    }
  },
  template: `
    <p id="note">{{ describe(note) }} {{ note.source }}</p>
    <p id="notes">{{ notes.map(describe).join() }}</p>
    <p id="own">{{ describe(view) }},{{ describe(rows?.[0]) }}</p>
    <p id="counts">{{ [pending, operations?.length, receipts?.length, drafts?.length, proposals?.length].join(' ') }}</p>
    <input id="text" v-if="text" v-model="fields.text">
    <button id="save" @click="submit(saveAt(id))">Save</button>
    <button id="discard" @click="discard()">Discard</button>
    <button id="refresh" @click="note.refresh()">Refresh</button>
    <button id="next" @click="id++">Next</button>
    <button id="rename" @click="own.text = 'renamed'">Rename</button>
    <button id="jobs" @click="jobs.loadMore">{{ describePages(jobs) }}</button>
    <form @submit.prevent="send(SAY)"><input id="message" v-model="message"><output>{{ reply }}</output></form>`,
})
app.config.warnHandler = (message) => console.error(message)
app.mount('#root')
Object.assign(window, { version, unmount: () => app.unmount() })
