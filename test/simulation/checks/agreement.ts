import { isDeepStrictEqual } from 'node:util'
import type { Page } from '../workload/page.js'
import { filterOf, LIST } from '../workload/reads.js'
import type { Value } from './facts.js'
import { LONGEST_DISTRUST_MS } from './views.js'

/** 6d. Once all has settled and no replica can lag, a fresh read shows what the server has, and no more. */
export async function checkAgreement({ world, tab, reader }: Page): Promise<void> {
  const { activities, entities } = world.scenario
  const compare = async (name: string, look: () => Promise<unknown>, held: unknown) => {
    world.count('checked: last view')
    let shown = await look()
    // A clock that was set back while nobody looked has hidden that much time, so the wait counts from this look.
    if (!isDeepStrictEqual(shown, held) && tab.device.jumps.some(({ byMs }) => byMs < 0)) {
      await world.scheduler.sleep(LONGEST_DISTRUST_MS + 1000)
      world.count('checked: last view again')
      shown = await look()
    }
    if (isDeepStrictEqual(shown, held)) return
    world.fail(
      'views',
      `${tab.name} ends with ${JSON.stringify(shown)} for ${name}, not ${JSON.stringify(held)}`,
    )
  }
  const held = (name: string) => world.backend.readReplica(`/api/${name}`, 0).entity.value
  for (const collection of ['notes', 'counters'] as const) {
    if (!activities.includes(collection)) continue
    const entityId = `${collection}/${world.random.between(0, entities - 1)}`
    await compare(entityId, async () => (await reader.view(entityId))?.value, held(entityId))
  }
  if (!activities.includes('lists')) return
  const titlesOf = (items?: Value[]) => items?.map(({ title }) => title).sort()
  const parity = reader.anyFilter()
  const listed = (held(LIST).items as Value[]).filter(filterOf(parity))
  await compare(LIST, async () => titlesOf(await reader.list(parity)), titlesOf(listed))
}
