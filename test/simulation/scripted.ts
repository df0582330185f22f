import { expect } from 'vitest'
import type { Device } from './world/device.js'
import type { Scenario } from './world/scenario.js'
import type { Tab } from './world/tab.js'
import { World } from './world/world.js'

const KIND_WORLD: Partial<Scenario> = {
  signIn: 'token',
  lapse: '401',
  hasProbe: false,
  keys: { onPostAlone: false, storesFailures: false, marksReplays: false },
  etags: 'plain',
  redirects: 'none',
  obstacle: undefined,
  revisions: 'serial',
  forgetsRoute: false,
  confirms: false,
  longBodies: false,
  options: {},
}

interface Stage {
  world: World
  device: Device
  sleep(durationMs: number): Promise<void>
  /** Submits a POST, and gives its write. */
  post(tab: Tab): ReturnType<World['history']['newWrite']>
}

/** Plays a script in a world with no faults of its own. The checks watch as they do in any run. */
export async function scripted(scenario: Partial<Scenario>, script: (stage: Stage) => Promise<void>) {
  const world = new World(1, { scenario: { ...KIND_WORLD, faults: {}, ...scenario } })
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
