import { defineMutation } from '../../../src/reads/mutations.js'
import type { Account, Value, Write } from '../checks/facts.js'
import { withHit } from '../servers/app.js'
import type { Page } from './page.js'

const LONG_TEXT = 'x'.repeat(17_000)

function attachment({ world }: Page, { id }: Write): string | undefined {
  return world.scenario.longBodies && id % 4 === 0 ? LONG_TEXT : undefined
}

/** A typed "+1", pressed on a screen that shows the counter. */
export function counters(page: Page): () => Promise<unknown> {
  const { world, tab } = page
  const hit = defineMutation<{ entityId: string; id: number; headers: Write['headers'] }, Value>(tab.outbox, {
    name: 'hit',
    entityId: ({ entityId }) => entityId,
    request: ({ entityId, id, headers }) => ({
      method: 'POST',
      url: `/api/${entityId}`,
      headers,
      body: { hit: id },
    }),
    optimistic: (counter, { id }) => withHit(counter, id),
  })
  return async () => {
    const entityId = page.anyOf('counters')
    if (!(await page.reader.view(entityId))) return
    const press = () => {
      const write = world.history.newWrite(tab)
      return page.submitted(write, hit({ entityId, id: write.id, headers: write.headers }))
    }
    return Promise.all(Array.from({ length: world.random.pick([0, 1, 1, 2]) }, press))
  }
}

/** For each user of a device, their local ids and the writes that create them. */
const createdBy = new WeakMap<Account, Map<string, Write>>()

/** A local id of another device, which here is only text. */
function pastedId({ world, tab }: Page): string | undefined {
  const localId = world.devices
    .find((device) => device !== tab.device)
    ?.pages()[0]
    ?.outbox.newId()
  if (localId) world.history.pastedIds.add(localId)
  return localId
}

/** Items that are created, changed and deleted under local ids, and that depend on each other. */
export function items(page: Page): () => Promise<unknown> {
  const { world, tab } = page
  const { random } = world
  const { outbox, account } = tab
  const created = createdBy.get(account) ?? new Map<string, Write>()
  createdBy.set(account, created)
  const anyRecent = () => random.pick([...created.keys()].slice(-3))

  return async () => {
    const write = world.history.newWrite(tab)
    const parent = random.chance(0.3) ? random.pick(account.operations.slice(-4)) : undefined
    write.parent = parent?.write
    const submit = (submission: Parameters<typeof outbox.submit>[0]) => {
      const submitting = outbox.submit({ ...submission, headers: write.headers, dependsOn: parent?.id })
      return page.unlessPruned(parent?.id ?? '', page.submitted(write, submitting))
    }
    const other = anyRecent()
    const folder = () => {
      if (random.chance(0.04)) return pastedId(page)
      return random.chance(0.3) ? anyRecent() : undefined
    }
    write.item = other && random.chance(0.55) ? created.get(other) : write
    // The key tells a list's rows apart.
    const body = { key: write.item?.id, title: write.id, folder: folder(), text: attachment(page, write) }
    if (write.item !== write) {
      const change = random.chance(0.25)
        ? { method: 'DELETE' }
        : { method: 'PUT', body, coalesce: random.chance(0.3) }
      const target = { entityId: `items/${other}`, url: `/api/items/${other}` }
      return submit({ ...target, ...change })
    }
    const creates = outbox.newId()
    const create = { entityId: `items/${creates}`, method: 'POST', url: '/api/items', body, creates }
    if (await submit(create)) created.set(creates, write)
  }
}

export function settings(page: Page): () => Promise<unknown> {
  return async () => {
    const write = page.world.history.newWrite(page.tab)
    const entityId = page.anyOf('settings')
    const request = { entityId, method: 'PUT', url: `/api/${entityId}`, headers: write.headers }
    const options = { onConflict: 'last-write-wins', coalesce: page.world.random.chance(0.3) } as const
    return page.submitted(
      write,
      page.tab.outbox.submit({ ...request, ...options, body: { title: write.id } }),
    )
  }
}

const hasBacklog = new WeakSet<Account>()

/** Once for each user, many writes at once in lanes of their own, as after a day offline. */
export function backlog(page: Page): () => Promise<unknown> {
  const { world, tab } = page
  const { random } = world
  return async () => {
    if (hasBacklog.has(tab.account)) return
    hasBacklog.add(tab.account)
    const methods = random.pick([['PUT'], ['POST'], ['PUT', 'POST']])
    const like = () => {
      const write = world.history.newWrite(tab)
      const entityId = `likes/${write.id}`
      const request = {
        entityId,
        method: random.pick(methods),
        url: `/api/${entityId}`,
        headers: write.headers,
      }
      const value = { title: write.id, text: attachment(page, write) }
      const isFile = value.text && request.method === 'POST' && write.id % 8 === 0
      const body = isFile ? new TextEncoder().encode(JSON.stringify(value)) : value
      return page.submitted(write, tab.outbox.submit({ ...request, body }))
    }
    return Promise.all(Array.from({ length: random.between(12, 30) }, like))
  }
}

/** An app that has put `outbox.fetch` in the place of `fetch`, and at times aborts. */
export function fetches(page: Page): () => Promise<unknown> {
  const { world, tab } = page
  return async () => {
    const write = world.history.newWrite(tab)
    const aborting = world.random.chance(0.15) ? new AbortController() : undefined
    if (aborting) tab.after(world.random.duration(1, 1000), () => aborting.abort())
    const init = {
      method: 'POST',
      headers: write.headers,
      body: `{"title":${write.id}}`,
      signal: aborting?.signal,
    }
    write.hasCaller = true
    const response = await tab.outbox.fetch('/api/events', init).catch((error) => {
      if (error === aborting?.signal.reason) return
      // The person has cancelled or discarded it meanwhile.
      const outcome = write.operations.at(-1)?.receipt?.outcome
      if (error.code !== 'not_delivered' || (outcome !== 'cancelled' && outcome !== 'discarded')) throw error
    })
    write.hasCaller = false
    if (!response) return
    const [operation] = write.operations
    world.count(`fetch: ${response.status}`)
    world.history.acknowledged(write, response.headers.get('holdpost-queued') ?? operation?.id ?? '')
    if (operation && response.status >= 400 && !operation.isAbandoned) {
      world.history.refusals.reported(operation, `${response.status}`)
    }
  }
}
