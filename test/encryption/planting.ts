/** Leaves a text of its own in each kind of record. It runs in pages and in Node. */
import { AbstractChat } from 'ai'
import { type Outbox, readEntity, readList } from 'holdpost'
import { propose } from 'holdpost/agent'
import { createChatTransport } from 'holdpost/ai-sdk'
import { upload } from 'holdpost/uploads'
import { extensionOf } from '../../src/outbox/extension.js'
import { keptEditsOf } from '../../src/ui/review/kept-edits.js'
import type { Texts } from './planted-texts.js'

class Chat extends AbstractChat<never> {
  constructor(init) {
    const state = {
      ...{ status: 'ready', error: undefined, messages: [], snapshot: (thing) => structuredClone(thing) },
      pushMessage: (message) => state.messages.push(message),
      popMessage: () => state.messages.pop(),
      replaceMessage: (index, message) => state.messages.splice(index, 1, message),
    }
    super({ id: '1', ...init, state })
  }
}

async function until(holds: () => unknown) {
  while (!(await holds())) await new Promise((resolve) => setTimeout(resolve, 20))
}

/** Noise around the text keeps a store from compressing the file. */
function fileWith(text: string, size: number, name = 'scan.bin') {
  const noise = new Uint8Array(size / 2)
  for (let at = 0; at < noise.length; at += 50_000) crypto.getRandomValues(noise.subarray(at, at + 50_000))
  return new File([noise, text, noise.toReversed()], name)
}

export async function plant(outbox: Outbox, texts: Texts) {
  const { read } = extensionOf(outbox)
  const send = async (entityId: string, url: string, more = {}) =>
    (await outbox.submit({ entityId, method: 'POST', url, ...more })).operationId

  await readEntity(outbox, { entityId: 'patient/1', url: `/api/record?q=${texts.readUrl}` })
  const list = { prefix: 'patient/', url: `/api/list?q=${texts.listUrl}`, idOf: ({ id }) => id }
  await readList(outbox, list)
  await outbox.settled(await send('done', '/api/done', { body: { text: texts.receiptBody } }))
  const refused = await send('refused', '/api/refused', {
    body: {},
    baseValue: {},
    method: 'PUT',
    baseRevision: '"1"',
  })
  await until(() => outbox.status.needsReview)
  const stream = await send('stream', '/api/stream', { stream: true })
  await until(async () => (await read((tx) => tx.extras.under(['stream', stream]))).length)
  const failing = `/api/failing/${texts.pacedUrl}`
  for (const lane of ['a', 'b', 'c', 'd', 'e', 'f']) await send(lane, failing, { method: 'PUT' })
  await until(async () =>
    Object.keys(await read((tx) => tx.meta.held)).some((hold) => hold.includes(failing)),
  )

  outbox.pause()
  await until(() => read((tx) => tx.meta.pausedBy.length))
  await send('queued', `/api/notes?q=${texts.url}`, {
    headers: { 'x-ward': texts.header },
    meta: { label: texts.meta },
    baseRevision: `"${texts.revision}"`,
    baseValue: { text: texts.baseValue },
    body: { text: texts.body },
  })
  await send('wide', '/api/notes', { body: { text: `病 ${texts.wideBody}` } })
  await send('long', '/api/notes', { body: `${'lorem '.repeat(8000)}${texts.longBody}` })
  await send('file', '/api/files', { body: fileWith(texts.file, 3_000_000) })
  const form = new FormData()
  form.set('scan', fileWith(texts.formFile, 2000, texts.fileName))
  await send('form', '/api/files', { body: form })
  await upload(outbox, { url: '/api/tus', file: fileWith(texts.uploadChunk, 1_500_000) })
  await outbox.draft('draft').set({ text: texts.draft, scan: fileWith(texts.draftFile, 2000) })
  const proposal = { entityId: 'proposed', method: 'POST', url: '/api/notes', body: texts.proposal }
  await propose(outbox, proposal, { key: texts.proposalKey })
  keptEditsOf(outbox)
    .of(['review', refused])
    .set('text', { text: texts.dialogEdit } as never)
  const transport = createChatTransport(outbox, { api: '/api/chat' })
  const chat = new Chat({ transport })
  transport.connect(chat as never)
  chat.sendMessage({ text: texts.chat }).catch(() => {})
  await until(async () => (await read((tx) => tx.extras.under(['chat']))).length > 1)
}
