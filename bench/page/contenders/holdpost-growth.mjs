import { readList, viewList } from 'holdpost'
import { liveReadList, liveViewList } from 'holdpost/live'
import { documentIdOf, ENTITIES, range, writeAt } from '../../workload.mjs'
import { setOnline } from '../link.mjs'
import { createWatch, sleep } from '../watch.mjs'
import { open as openHoldpost } from './holdpost.mjs'

const PREFIX = 'document-'
const PAGE_ROWS = 25
const WARM_UP = 5
const TIMED = 50
const KEYS = 40
/** Twenty keys a second. */
const KEY_GAP_MS = 50
const OPENED_AT_ONCE = 500
const SUBMITS = 20
/** Lets the garbage of a list that has just been shown or hidden be collected. */
const SETTLE_MS = 300

function expectCount(what, found, expected) {
  if (found !== expected) throw new Error(`Expected ${expected} ${what}, and found ${found}.`)
}

async function timeReads(read, check) {
  const times = []
  while (times.length < WARM_UP + TIMED) {
    const start = performance.now()
    const result = await read()
    times.push(performance.now() - start)
    check(result)
  }
  return times.slice(WARM_UP)
}

/** A list as an app would have just read it. */
const listOf = (rows) => ({
  prefix: PREFIX,
  items: range(rows).map((id) => ({ id, title: `Document ${id}` })),
  idOf: ({ id }) => id,
  fetchedAt: Date.now(),
})

export function open(settings) {
  const contender = openHoldpost(settings)
  const { outbox } = contender
  const watch = createWatch()
  outbox.subscribe(watch.changed)

  /** Gives its rows, and the function that takes it away again. */
  async function showList(count, by = 'view') {
    const { items, fetchedAt, ...shape } = listOf(count)
    const list =
      by === 'view'
        ? liveViewList(outbox, { ...shape, items, fetchedAt })
        : liveReadList(outbox, { ...shape, load: () => items })
    const rows = () => (by === 'view' ? list.get() : !list.get().loading && list.get().rows)
    const hide = list.subscribe(watch.changed)
    await watch.until(rows)
    expectCount('rows', rows().length, count)
    return { rows, hide }
  }

  const steps = {
    async addReceipts(count, entities = ENTITIES) {
      await Promise.all(range(count).map((number) => contender.submit(writeAt(number, entities))))
      await contender.drained()
      expectCount('receipts', (await outbox.receipts({ limit: count })).length, count)
    },

    async addReviews(count) {
      // The server refuses a title that is no string.
      const refused = ({ id, body }) => contender.submit({ id, body: { ...body, title: 0 } })
      await Promise.all(range(count).map((number) => refused(writeAt(number, count))))
      await watch.until(() => outbox.status.needsReview === count)
    },

    /** Each record is opened in an editor, and a page of them is edited. */
    async addDrafts(count) {
      const edited = new Set(range(PAGE_ROWS).map((index) => Math.floor((index * count) / PAGE_ROWS)))
      async function openRecord(number) {
        const { id, body } = writeAt(number, count)
        const draft = outbox.draft(id)
        await draft.load({ value: body, baseRevision: '"1"' })
        if (edited.has(number)) await draft.set({ ...body, title: 'Edited' })
      }
      for (let from = 0; from < count; from += OPENED_AT_ONCE) {
        await Promise.all(range(Math.min(OPENED_AT_ONCE, count - from), from).map(openRecord))
      }
    },

    async viewLists() {
      setOnline(false)
      const write = writeAt(0, ENTITIES)
      await contender.submit(write)
      const list = listOf(ENTITIES)
      return timeReads(
        () => viewList(outbox, list),
        (rows) => {
          expectCount('rows', rows.length, ENTITIES)
          expectCount('waiting rows', rows.filter(({ state }) => state === 'waiting').length, 1)
        },
      )
    },

    listReviews: (count) =>
      timeReads(
        () => outbox.list({ needsReview: true, limit: PAGE_ROWS }),
        (page) => expectCount('reviews', page.length, Math.min(count, PAGE_ROWS)),
      ),

    listDrafts: (count) =>
      timeReads(
        () => outbox.drafts(),
        (drafts) => expectCount('dirty drafts', drafts.length, Math.min(count, PAGE_ROWS)),
      ),

    /** Types into the list's first row. As with a person, no key waits for the one before it. */
    async type(listedRows) {
      const draft = outbox.draft(documentIdOf(0, 1))
      const { body } = writeAt(0, 1)
      await draft.load({ value: body, fetchedAt: Date.now() })
      const list = listedRows ? await showList(listedRows) : undefined
      const keys = []
      const start = performance.now()
      for (const key of range(KEYS)) {
        // Timed from when it was due, so that a busy main thread counts too.
        const dueAt = start + (key + 1) * KEY_GAP_MS
        await sleep(dueAt - performance.now())
        const pressedAt = Math.min(dueAt, performance.now())
        const stored = draft.set({ ...body, title: 'x'.repeat(key + 1) })
        keys.push(stored.then(() => performance.now() - pressedAt))
      }
      const times = await Promise.all(keys)
      expectCount('stored keys', (await draft.get()).value.title.length, keys.length)
      list?.hide()
      await draft.discard()
      return times
    },

    /** Saves rows one after another, each as soon as the last is stored, so that the list's work counts in the next. */
    async saveRows(listedRows, by) {
      outbox.pause()
      const list = listedRows ? await showList(listedRows, by) : undefined
      await sleep(SETTLE_MS)
      const start = performance.now()
      const saved = []
      for (const id of range(SUBMITS))
        saved.push(await contender.submit({ id: PREFIX + id, body: { id, title: 'Saved' } }))
      const ms = (performance.now() - start) / SUBMITS
      if (list) await watch.until(() => list.rows()[SUBMITS - 1].value.title === 'Saved')
      list?.hide()
      for (const { operationId } of saved.reverse()) await outbox.cancel(operationId)
      return ms
    },

    /** Reads different lists of about this many characters each. */
    async readLists(count, characters, rowCharacters) {
      const rows = Math.ceil(characters / rowCharacters)
      for (const key of range(count)) {
        const itemAt = (id) => ({ id, text: `${key} ${id} `.padEnd(rowCharacters - 22, 'x') })
        const load = () => JSON.parse(JSON.stringify(range(rows).map(itemAt)))
        const read = await readList(outbox, { prefix: PREFIX, key: `${key}`, idOf: ({ id }) => id, load })
        expectCount('rows', read.rows.length, rows)
      }
    },
  }

  return { ...contender, steps }
}
