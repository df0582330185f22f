import { createOutbox } from 'holdpost'
import { defineElements } from 'holdpost/ui'
import { clearProblem, find, showProblem } from './dom.js'
import { openEditor } from './editor.js'
import { renderList } from './list.js'
import { lastRead, type Read, refetch } from './reads.js'
import { currentUser, showSignIn } from './sign-in.js'

function start(user: string): void {
  // `user` must be the id that the server's `user` option gives.
  const outbox = createOutbox({ name: 'inspections', user, endpoint: '/api/holdpost' })

  defineElements()
  for (const tag of ['holdpost-status', 'holdpost-panel', 'holdpost-review'] as const) {
    const shown = find<HTMLElementTagNameMap[typeof tag]>(tag)
    shown.labelOf = ({ entityId }) => (entityId.startsWith('photos/') ? 'Photo' : 'Inspection')
    shown.outbox = outbox
  }

  let renderPage: (read: Read) => Promise<void>
  let leave = new AbortController()
  let rendering = Promise.resolve()

  // One at a time, so that an older render cannot finish last.
  function render(): void {
    rendering = rendering.then(() => renderPage(lastRead(user))).catch(showProblem)
  }

  function refresh(): void {
    refetch(user).then(render, showProblem)
  }

  function route(): void {
    const id = location.hash.slice('#/'.length)
    leave.abort()
    leave = new AbortController()
    renderPage = id ? openEditor(outbox, id, leave.signal) : (read) => renderList(outbox, read)
    find('#list').hidden = Boolean(id)
    find('#editor').hidden = !id
    clearProblem()
    render()
    refresh()
  }

  find('#new').onclick = () => location.assign(`#/${outbox.newId()}`)
  outbox.subscribe(({ receipts }) => {
    render()
    if (receipts.length) refresh()
  })
  addEventListener('hashchange', route)
  addEventListener('online', refresh)
  route()
}

addEventListener('unhandledrejection', (event) => showProblem(event.reason))
void navigator.serviceWorker?.register('/service-worker.js')

const user = currentUser()
showSignIn(user)
if (user) start(user)
