import type { Operation as Listed } from '../../../src/core/types.js'
import { mark, marksIn, type Operation, type Value } from '../checks/facts.js'
import type { Page } from './page.js'

/** The person looks at the reviews and answers one, or `all`. */
export async function review(page: Page, all = false): Promise<unknown> {
  const listed = await page.tab.outbox.list({ needsReview: true })
  const chosen = all || !listed.length ? listed : [page.world.random.pick(listed)]
  return Promise.all(
    chosen.map((operation) => page.unlessPruned(operation.operationId, answer(page, operation, all))),
  )
}

function answer({ world, tab }: Page, { operationId, review, entityId }: Listed, isLast: boolean) {
  const { write, name, effects, record } = world.history.operations.get(operationId) as Operation
  // The person has looked, and tells the truth. At times they cannot find the record that a create made.
  if (review?.reason === 'outcome_unknown' && effects[0] && world.random.chance(0.5)) {
    const id =
      record.creates && world.random.chance(0.8) ? Number(effects[0].path.split('/').at(-1)) : undefined
    world.log?.(`${tab.name} says that ${name} arrived, as ${id}`)
    world.count('resolution: arrived')
    return tab.outbox.resolve(operationId, { arrived: true, id })
  }
  const canEdit = entityId.startsWith('notes/') && review?.theirs
  const choices = ['mine', 'theirs', canEdit ? 'edit' : 'mine'] as const
  // What is refused for good ends only when the person gives it up.
  const choice = isLast && write.operations.length > 2 ? 'theirs' : world.random.pick(choices)
  world.log?.(`${tab.name} resolves ${name} with ${choice}`)
  world.count(`resolution: ${choice}`)
  if (choice === 'mine') for (const shown of marksIn(review?.theirs)) tab.account.waived.add(shown)
  for (const own of marksIn(review?.mine)) tab.account.reviewed.add(own)
  if (choice !== 'edit') return tab.outbox.resolve(operationId, choice)
  const body = mark({ ...(review?.theirs as Value), ...(review?.mine as Value) }, world.history.newMark())
  return tab.outbox.resolve(operationId, { body })
}

/** The person cancels one of the last operations, whatever its state. */
export async function cancelAny(page: Page): Promise<void> {
  const recent = page.tab.account.operations.slice(-5)
  const queued = recent.filter(({ receipt }) => !receipt)
  const operation = page.world.random.pick(queued.length ? queued : recent)
  if (operation) await cancel(page, operation)
}

export async function cancel(page: Page, operation: Operation): Promise<void> {
  const { world, tab } = page
  tab.device.nudge()
  world.log?.(`${tab.name} cancels ${operation.name}`)
  const answer = await page.unlessPruned(operation.id, tab.outbox.cancel(operation.id))
  if (!answer) return
  world.log?.(`${tab.name} is told ${answer} for ${operation.name}`)
  world.count(`cancel: ${answer}`)
  if (answer === 'cancelled') world.history.refusals.reported(operation, answer)
}
