import { expect, vi } from 'vitest'
import { deviceFor } from '../outbox/rig.js'
import { linesOf, modelServer } from './chat-rig.js'

/** A device in memory, and the SDK's route behind it. */
export function chatRig(responseOptions = {}, tools = undefined) {
  const { runs, answer } = modelServer(responseOptions, tools)
  const link = { answer, get: () => new Response(null, { status: 404 }), bodies: [] }
  const device = deviceFor(async (request) => {
    if (request.method !== 'POST')
      return request.method === 'GET' ? link.get(request) : new Response(null, { status: 404 })
    link.bodies.push(await request.clone().text())
    return link.answer(request)
  })
  /** Lets time pass until the check holds. */
  const eventually = (check) =>
    vi.waitFor(() => device.clock.advance(50).then(check), { interval: 1, timeout: 10_000 })
  return {
    ...{ device, runs, link, answer, eventually },
    outbox: device.open(),
    run: (index) => eventually(() => expect(runs.length).toBeGreaterThan(index)).then(() => runs[index]),
    shows: (chat, lines) => eventually(() => expect(linesOf(chat.messages)).toEqual(lines)),
    is: (chat, status) => eventually(() => expect(chat.status).toBe(status)),
    holds: (outbox, count) => eventually(async () => expect(await outbox.list()).toHaveLength(count)),
  }
}
