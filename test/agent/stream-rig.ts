import { deviceFor } from '../outbox/rig.js'

export const message = (text, rest = {}) => ({
  entityId: 'chat',
  method: 'POST',
  url: '/chat',
  body: { text },
  ...rest,
})

/** A server whose answers stream for as long as the test says. A GET gives `saved`, or what `link.get` does. */
export function chatRig(type = 'text/event-stream', options = {}) {
  const answers = []
  const saved = []
  const link = { get: () => Response.json(saved), headers: {}, beforeHeaders: undefined }
  const device = deviceFor(async ({ method }) => {
    if (method === 'GET') return link.get()
    if (method !== 'POST') return new Response(null, { status: 404 })
    const answer = { isCancelled: false }
    answers.push(answer)
    const body = new ReadableStream({
      start(controller) {
        answer.say = (text) => controller.enqueue(new Uint8Array(Buffer.from(text)))
        answer.end = () => controller.close()
        answer.cut = () => controller.error(new TypeError('terminated'))
      },
      cancel() {
        answer.isCancelled = true
      },
    })
    await link.beforeHeaders
    return new Response(body, { headers: { 'content-type': type, ...link.headers } })
  })
  return {
    device,
    outbox: device.open(options),
    answers,
    saved,
    link,
    pass: (ms = 100) => device.clock.advance(ms),
  }
}
