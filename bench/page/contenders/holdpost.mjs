import { createOutbox } from 'holdpost'
import { AUTHORIZATION, USER } from '../../workload.mjs'
import { actionsOf } from '../outbox-actions.mjs'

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

  return {
    outbox,
    ...actionsOf(outbox),
    fetch: outbox.fetch,
    signedIn: () => outbox.resume(),
  }
}
