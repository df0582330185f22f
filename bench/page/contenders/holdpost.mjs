import { createOutbox } from 'holdpost'
import { AUTHORIZATION, USER } from '../../workload.mjs'
import { documentUrl } from '../requests.mjs'
import { createWatch } from '../watch.mjs'

const DAY_MS = 86_400_000

const DJANGO_SESSION = {
  currentUser: () => USER,
  headers: () => ({ 'X-CSRFToken': /csrftoken=(\w+)/.exec(document.cookie)[1] }),
  probe: '/api/me',
}

/** `django` is `'gateway'` or `'plain'` where the server is Django. */
export function open({ keysOnly, django, endpoint = '/api/holdpost' }) {
  const outbox = createOutbox({
    name: 'bench',
    user: USER,
    headers: () => ({ Authorization: AUTHORIZATION }),
    covers: ['/api/bench-chat'],
    endpoint: keysOnly || django === 'plain' ? undefined : endpoint,
    ...(keysOnly && { idempotencyWindowMs: DAY_MS }),
    ...(django && DJANGO_SESSION),
  })
  const watch = createWatch()
  outbox.subscribe(watch.changed)

  async function queued() {
    await watch.until(() => outbox.status.ready)
    const { pending, sending, needsReview } = outbox.status
    if (needsReview) throw new Error(`${needsReview} operations need a review.`)
    return pending + sending
  }

  return {
    outbox,
    submit: ({ id, body }) => outbox.submit({ entityId: id, method: 'PUT', url: documentUrl(id), body }),
    fetch: outbox.fetch,
    queued,
    drained: () => watch.until(async () => (await queued()) === 0),
    signedIn: () => outbox.resume(),
  }
}
