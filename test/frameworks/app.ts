/** What the three pages share. Each shows the same screen, written in its framework's own way. */
import { createOutbox } from 'holdpost'
import { approve, propose } from 'holdpost/agent'

export const outbox = createOutbox({ name: 'frameworks', user: null })
export const NOTES = { prefix: 'note/', url: '/list', idOf: ({ id }) => id }
export const jobsOf = (who) => ({
  prefix: 'job/',
  url: `/jobs/${who}`,
  idOf: ({ id }) => id,
  itemsOf: ({ results }) => results,
  nextOf: ({ json }) => json.next,
  where: (job) => job.who === who,
})
export const describePages = ({ rows, json, hasMore }) =>
  `${rows.map(({ id }) => id)} of ${json?.count}${hasMore ? ' …' : ''}`
export const noteAt = (id) => ({ entityId: `note/${id}`, url: `/notes/${id}` })
export const saveAt = (id) => ({ method: 'PUT', url: `/notes/${id}` })
export const SAY = { method: 'POST', url: '/messages', clear: true }
export const describe = (view) => (view ? `${view.value?.text} ${view.state}` : 'loading')

let listeners = 0
const { subscribe } = outbox
outbox.subscribe = (listener) => {
  const unsubscribe = subscribe(listener)
  listeners++
  return () => {
    listeners--
    unsubscribe()
  }
}

Object.assign(window, { outbox, approve, propose, countListeners: () => listeners })
