import type { Device } from '../world/device.js'
import type { Fault } from '../world/scenario.js'
import type { World } from '../world/world.js'
import { appIn } from './person.js'

const LONGEST_SPELL_MS = 90_000

/** What an app does once the person has signed in again, or wants to go on. */
export function resume(device: Device): void {
  const tab = device.pages().find(({ state }) => state === 'running')
  if (!tab || !device.isSignedIn) return
  if (!tab.outbox.status.needsSignIn && !tab.outbox.status.paused) return
  tab.world.log?.(`${tab.name} resumes`)
  tab.outbox.resume()
}

/** The faults that befall a whole device or tab. Those that last end by themselves. */
export function mayBefall(world: World, device: Device): void {
  const { random, scheduler, scenario } = world
  const later = (end: () => void) => scheduler.after(random.duration(200, LONGEST_SPELL_MS), end)
  const strikes = (fault: Fault) => world.strikes(fault, device)
  const tab = random.pick(device.tabs)
  if (tab && world.strikes('crash', tab)) tab.kill()
  if (tab?.state === 'running') {
    if (world.strikes('reload', tab)) tab.close()
    else if (world.strikes('freeze', tab)) tab.freeze()
    else if (!tab.isWorker && world.strikes('pause', tab)) {
      tab.outbox.pause()
      later(() => resume(device))
    }
  }
  if (device.isOnline && strikes('offline')) {
    device.setOnline(false, random.chance(0.6))
    later(() => device.setOnline(true, random.chance(0.8)))
  }
  if (!device.isFull && strikes('full disk')) {
    device.isFull = true
    later(() => {
      device.isFull = false
    })
  }
  if (device.isSignedIn && strikes('401')) {
    device.isSignedIn = false
    later(() => {
      device.isSignedIn = true
      resume(device)
    })
  }
  if (strikes('clock jump')) device.jump(random.pick([-1, 1]) * random.duration(500, 5e9))
  if (strikes('user switch')) device.switchTo(device.user === 'ann' ? 'bob' : 'ann')
  if (strikes('foreign edit')) void world.backend.editNote(random.between(0, scenario.entities - 1))
  if (strikes('worker wakes')) {
    const worker = device.open('follower')
    appIn(worker).page.act(worker.outbox.flush())
    later(() => worker.kill())
  }
}
