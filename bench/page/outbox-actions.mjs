import { documentUrl } from './requests.mjs'
import { createWatch } from './watch.mjs'

/** What every contender offers, done by a Holdpost outbox. */
export function actionsOf(outbox) {
  const watch = createWatch()
  outbox.subscribe(watch.changed)

  async function queued() {
    await watch.until(() => outbox.status.ready)
    const { pending, sending, needsReview } = outbox.status
    if (needsReview) throw new Error(`${needsReview} operations need a review.`)
    return pending + sending
  }

  return {
    submit: ({ id, body }) => outbox.submit({ entityId: id, method: 'PUT', url: documentUrl(id), body }),
    queued,
    drained: () => watch.until(async () => (await queued()) === 0),
  }
}
