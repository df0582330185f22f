import { mark } from '../checks/facts.js'
import type { Device } from '../world/device.js'
import type { Fault } from '../world/scenario.js'
import type { Tab } from '../world/tab.js'
import type { World } from '../world/world.js'
import { withRemoval } from './page.js'
import { appIn } from './person.js'
import { changeOfTask } from './tasks.js'

const LONGEST_SPELL_MS = 90_000

/** What an app does once the person has signed in again, or wants to go on. */
export function resume(device: Device): void {
  const pages = device.pages().filter(({ state }) => state === 'running')
  const isStopped = ({ outbox: { status } }: Tab) =>
    status.paused || (status.needsSignIn && device.isSignedIn)
  pages.find(isStopped)?.resume()
}

export function lapseForAWhile({ scheduler, random }: World, device: Device): void {
  device.lapse()
  scheduler.after(random.duration(200, LONGEST_SPELL_MS), () => {
    device.signIn()
    resume(device)
  })
}

/** A tab pauses, and at times a second one does too and then closes, which must leave the first pause in force. */
function pause(tab: Tab): void {
  const { world, device } = tab
  const { random, scheduler } = world
  tab.pause()
  scheduler.after(random.duration(200, LONGEST_SPELL_MS), () => resume(device))
  if (tab.account.user !== device.user || random.chance(0.5)) return
  const second = device.open()
  second.after(random.duration(1, 2000), () => {
    if (world.isHealed) return
    second.pause()
    second.after(random.duration(1, 2000), () => world.isHealed || second.close())
  })
}

/** Somebody undoes the last edit of a note, which brings a content hash back. */
export function undoElsewhere({ backend, history }: World, path: string): Promise<void> {
  return backend.edit(path, (note) => history.versions.get(path)?.at(-2)?.entity?.value ?? note)
}

function editElsewhere(world: World): void {
  const { random, scenario, backend, history } = world
  const { activities, removes, sharesLanes } = scenario
  const id = random.between(0, scenario.entities - 1)
  const path = `/api/notes/${id}${sharesLanes && random.chance(0.4) ? '/labels' : ''}`
  const own = history.newMark()
  if (removes && random.chance(0.3)) void undoElsewhere(world, path)
  else void backend.edit(path, (note) => mark(withRemoval(world, note, own), own))
  if (activities.includes('tasks'))
    void backend.edit(`/api/tasks/${id}`, (task) => ({ ...task, ...changeOfTask(random) }))
  if (activities.includes('lists') && removes) {
    const item = random.pick([...history.versions.keys()].filter((known) => known.startsWith('/api/items/')))
    if (item) void backend.edit(item, () => undefined)
  }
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
    else if (!tab.isWorker && world.strikes('pause', tab)) pause(tab)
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
  if (device.isSignedIn && strikes('lapsed session')) lapseForAWhile(world, device)
  for (const spell of ['outage', 'rate limit', 'broken release', 'no back end'] as const) {
    if (strikes(spell)) world.proxy.begin(spell, random.duration(2000, LONGEST_SPELL_MS))
  }
  world.backend.gateway?.mayBefall()
  if (strikes('clock jump')) device.jump(random.pick([-1, 1]) * random.duration(500, 5e9))
  if (scenario.signIn !== 'none' && strikes('user switch')) {
    device.signInAs(device.user === 'ann' ? 'bob' : 'ann')
    if (random.chance(0.6)) device.open()
  }
  if (strikes('foreign edit')) editElsewhere(world)
  if (strikes('worker wakes')) {
    const worker = device.open('follower')
    appIn(worker).page.act(worker.flush())
    later(() => worker.kill())
  }
}
