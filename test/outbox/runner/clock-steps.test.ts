import { expect, test, vi } from 'vitest'
import { cut, DAY, HOUR, MINUTE, memoryRig } from '../memory-rig.js'

test('a keyed POST in doubt goes to review once the clock is set back, since its key may have expired', async () => {
  const { server, device, send, elapse, fate } = memoryRig({ idempotencyWindowMs: DAY })
  server.front = (request, pass) => (request.isWrite || server.effects.length ? pass() && cut() : undefined)
  const id = await send('POST', '/orders', {})
  await elapse(MINUTE)
  const now = device.clock.now.bind(device.clock)
  vi.spyOn(device.clock, 'now').mockImplementation(() => now() - DAY)
  server.front = () => undefined
  await elapse(HOUR)
  expect([await fate(id), server.effects.length]).toEqual(['outcome_unknown', 1])
})
