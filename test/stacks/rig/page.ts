import { createOutbox, readEntity, readList } from 'holdpost'
import { liveReadList } from 'holdpost/live'
import { renewToken } from './renew-token.js'
import { currentUser, rememberUser } from './session.js'

function csrfHeader(): Record<string, string> {
  const railsToken = /CSRF-TOKEN=([^;]+)/.exec(document.cookie)?.[1]
  if (railsToken) return { 'X-CSRF-Token': decodeURIComponent(railsToken) }
  const token = /csrftoken=(\w+)/.exec(document.cookie)?.[1]
  return token ? { 'X-CSRFToken': token } : {}
}

/** The globals that tests use inside `evaluate`. */
Object.assign(window, {
  readEntity,
  readList,
  liveReadList,
  rememberUser,

  start({ renewsTokens, ...options }) {
    if (renewsTokens) options.beforeSend = renewToken
    const outbox = createOutbox({ name: 'notes', user: 'ann', currentUser, headers: csrfHeader, ...options })
    Object.assign(window, { outbox })
  },

  async signIn(user = 'ann') {
    await fetch('/login')
    const body = new URLSearchParams({ username: 'ann', password: 'secret' })
    await fetch('/login', { method: 'POST', headers: csrfHeader(), body })
    await rememberUser(user)
  },

  /** A request that Holdpost knows nothing of, as from another device. */
  async plainRequest(method, url, body) {
    const headers = { ...csrfHeader(), 'content-type': 'application/json', accept: 'application/json' }
    const response = await fetch(url, { method, headers, body: JSON.stringify(body), cache: 'no-store' })
    if (!response.ok) throw new Error(`${method} ${url} got ${response.status}: ${await response.text()}`)
    return { value: await response.json(), etag: response.headers.get('etag') }
  },

  /** The receipt or the review that a write has come to, through any operations that replaced it. */
  async endingOf(operationId) {
    const receipt = await outbox.receipt(operationId)
    if (receipt?.replacedBy) return endingOf(receipt.replacedBy)
    if (receipt) return receipt
    const [operation] = await outbox.list({ operationId })
    return operation?.review && { ...operation, outcome: `review: ${operation.review.reason}` }
  },
})
