import { fieldDay, SAVES, saveAt } from '../../field-day.mjs'
import { range } from '../../workload.mjs'
import { open as openHoldpost } from './holdpost.mjs'

const RANDOM_AT_ONCE = 65_536

/** As with a JPEG, gzip gains nothing on it. */
function photoOf(size) {
  const parts = range(Math.ceil(size / RANDOM_AT_ONCE)).map(() =>
    crypto.getRandomValues(new Uint8Array(RANDOM_AT_ONCE)),
  )
  return new Blob(parts).slice(0, size, 'image/jpeg')
}

function submissionOf({ number, kind, text, size }, job, newId) {
  const url = `/api/jobs/${job}`
  if (kind === 'job')
    return { entityId: `job/${job}`, method: 'POST', url: '/api/jobs', body: { number, text }, creates: job }
  if (kind === 'patch') return { entityId: `job/${job}`, method: 'PATCH', url, body: { number, text } }
  if (kind === 'photo')
    return {
      entityId: `photo/${number}`,
      method: 'POST',
      url: `${url}/photos?number=${number}`,
      body: photoOf(size),
    }
  const line = newId()
  return {
    entityId: `line/${line}`,
    method: 'POST',
    url: `${url}/lines`,
    body: { number, text },
    creates: line,
  }
}

export function open(settings) {
  const contender = openHoldpost(settings)
  const { outbox } = contender
  let textMs

  async function storeFieldDay(load) {
    const jobs = []
    const texts = []
    for (const write of fieldDay(load)) {
      jobs[write.job] ??= outbox.newId()
      const { operationId } = await outbox.submit(submissionOf(write, jobs[write.job], () => outbox.newId()))
      if (write.kind !== 'photo') texts.push(outbox.settled(operationId))
    }
    const onlineAt = new Promise((resolve) => addEventListener('online', () => resolve(performance.now())))
    textMs = Promise.all([onlineAt, ...texts]).then(([start]) => performance.now() - start)
  }

  async function storeDocuments() {
    for (const number of range(SAVES)) await contender.submit(saveAt(number))
  }

  return { ...contender, steps: { storeFieldDay, storeDocuments, textMs: () => textMs } }
}
