import { setImmediate } from 'node:timers/promises'
import { checkListing } from './checks/kept.js'
import { expectRest, inBoundedTime } from './checks/progress.js'
import { mayBefall, resume } from './workload/mishaps.js'
import { act, appIn } from './workload/person.js'
import { review } from './workload/reviews.js'
import type { Device } from './world/device.js'
import type { Tab } from './world/tab.js'
import { type RunOptions, type Violation, World } from './world/world.js'

// A run that needs more events than this is spinning.
const MAX_STEPS = 200_000
const MAX_REVIEW_ROUNDS = 1000

/** Plays one seed: work under faults, then no more faults until everything has settled. */
export async function runSeed(seed: number, options: RunOptions = {}): Promise<Violation | undefined> {
  const world = new World(seed, options)
  const { scheduler } = world
  const onError = (error: unknown) => world.fail('errors', (error as Error).stack ?? `${error}`)
  let isOver = false
  process.on('unhandledRejection', onError)
  play(world)
    .catch(onError)
    .then(() => {
      isOver = true
    })
  await scheduler.run(() => isOver || !!world.violation || scheduler.steps > MAX_STEPS).catch(onError)
  // Node reports rejections that nobody handled only now.
  await setImmediate()
  process.off('unhandledRejection', onError)
  if (!isOver) world.fail('progress', `The run hangs or spins, after ${scheduler.steps} events`)
  world.count(`seeds on a ${world.scenario.server} server`)
  return world.violation
}

async function play(world: World): Promise<void> {
  const { random, scheduler, scenario, devices } = world
  for (let step = 0; step < scenario.steps; step++) {
    const device = random.pick(devices)
    mayBefall(world, device)
    const pages = device.pages()
    const tab = pages[random.between(0, Math.max(pages.length, scenario.tabs) - 1)] ?? device.open()
    if (tab.state === 'running') act(tab)
    await scheduler.sleep(random.duration(1, scenario.longestPauseMs))
  }
  await scheduler.sleep(random.duration(1000, 30_000))
  world.log?.('the faults stop')
  world.isHealed = true
  await Promise.all(devices.map((device) => finish(world, device)))
  // Copies that are still under way must do no harm either.
  while (world.network.underWay) await scheduler.sleep(5000)
}

/** Each user of the device comes back in turn, and answers reviews until nothing is left. */
async function finish(world: World, device: Device): Promise<void> {
  const { scheduler } = world
  while (device.isFull || !device.isSignedIn) await scheduler.sleep(2000)
  const accounts = [...device.accounts.values()].sort(
    (a, b) => +(b.user === device.user) - +(a.user === device.user),
  )
  for (const account of accounts) {
    // A tab that has lived through the faults must recover without a reload.
    const tab = (device.user === account.user && device.pages()[0]) || device.switchTo(account.user)
    const { page } = appIn(tab)
    for (let round = 0; account.operations.some(({ receipt }) => !receipt); round++) {
      if (round > MAX_REVIEW_ROUNDS) return world.fail('progress', `The reviews of ${account.name} never end`)
      await expectRest(world, account, () => attend(device))
      device.revisit()
      if (tab.state === 'running') page.act(review(page, true))
      await scheduler.sleep(tab.state === 'running' ? 200 : 2000)
    }
    await inspect(tab)
  }
}

/** What the person does while waiting, where the outbox needs a person. */
function attend(device: Device): void {
  // The last sign-in never reached the disk, as when its tab died first, and has to be made again.
  if (device.accounts.size > 1 && device.lastSwitch.storedAt === undefined) device.open()
  device.revisit()
  resume(device)
}

/** Once all has settled, the tab must come to know it. */
async function inspect(tab: Tab): Promise<void> {
  const { world, account, name, outbox } = tab
  const { awaited } = appIn(tab).page
  const isQuiet = () => {
    const { pending, sending, needsReview } = outbox.status
    return tab.state === 'running' && !awaited.size && pending + sending + needsReview === 0
  }
  await world.scheduler.sleep(2000)
  // A call that a freeze held up may have stored one more.
  const hasWork = () => account.operations.some(({ receipt }) => !receipt)
  if (
    !(await inBoundedTime(
      world,
      () => hasWork() || isQuiet(),
      () => tab.device.revisit(),
    ))
  ) {
    world.fail('progress', `${name} awaits [${[...awaited]}] and shows ${JSON.stringify(outbox.status)}`)
  }
  await checkListing(tab)
}
