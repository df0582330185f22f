import { expect } from 'vitest'
import type { Device } from './world/device.js'
import type { Scenario } from './world/scenario.js'
import type { Tab } from './world/tab.js'
import { World } from './world/world.js'

interface Stage {
  world: World
  device: Device
  sleep(durationMs: number): Promise<void>
  /** Submits a POST, and gives its write. */
  post(tab: Tab): ReturnType<World['history']['newWrite']>
}

/** Plays a script in a world with no faults of its own. The checks watch as they do in any run. */
export async function scripted(scenario: Partial<Scenario>, script: (stage: Stage) => Promise<void>) {
  const world = new World(1, { scenario: { faults: {}, options: {}, confirms: false, ...scenario } })
  const post = (tab: Tab) => {
    const write = world.history.newWrite(tab)
    const { headers } = write
    void tab.outbox.submit({ entityId: 'events', method: 'POST', url: '/api/events', headers, body: {} })
    return write
  }
  let isOver = false
  const sleep = (durationMs: number) => world.scheduler.sleep(durationMs)
  const playing = script({ world, device: world.devices[0] as Device, sleep, post }).finally(() => {
    isOver = true
  })
  await Promise.all([playing, world.scheduler.run(() => isOver)])
  expect(world.violation).toBeUndefined()
}
