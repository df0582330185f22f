import type { Tab } from '../world/tab.js'
import { bodyOf, type Operation, type Value, type Write } from './facts.js'
import { isOwed, judgeLacking, mayShow, timesOf } from './views.js'

/** 6b. A list shows each of the device's items once, as a write left it. Used as `expectView` is. */
export function expectList(
  tab: Tab,
  belongs: (item: Value) => boolean = () => true,
): (rows: Value[]) => void {
  const { world, account } = tab
  const onItems = () => account.operations.filter(({ write }) => write.item)
  const known = onItems().length
  const calledAt = world.scheduler.now
  const subject = `${tab.name}'s list`

  /** Gives the writes of one item that its rows lack. */
  const judge = (create: Write, own: Operation[], shown: Value[]): Operation[] => {
    const isWritten = ({ title }: Value) =>
      belongs({ title }) &&
      own.some((write) => bodyOf(write).title === title && (write.effects.length || mayShow(write, calledAt)))
    if (!shown.every(isWritten))
      world.fail(
        'views',
        `${subject} shows ${JSON.stringify(shown)}, which the server never had and never will`,
      )
    // Until a create has its id, nothing ties the server's row to it or to the writes behind it.
    const unheard = create.operations.filter(
      ({ effects, receipt, settledAt = Infinity }) =>
        effects.length && (!receipt?.createdId || settledAt >= calledAt),
    )
    const rows = Math.max(1, timesOf(create.operations, calledAt))
    if (shown.length > rows + unheard.length)
      world.fail('views', `${subject} shows the item of w${create.id} ${shown.length} times`)
    if (shown.length > rows) {
      world.count('new row beside its record')
      world.log?.(`BESIDE ${subject} shows w${create.id} beside its record`)
      return []
    }

    const standing = own.filter(({ receipt }) => receipt?.outcome !== 'replaced')
    const effects = create.operations.flatMap((operation) => operation.effects)
    const isDeletedElsewhere = effects.some(({ path }) =>
      world.history.versions.get(path)?.some(({ entity, effect }) => !entity && !effect),
    )
    // With a review or a refusal among its writes, or two rows on the server, no one result is owed.
    if (!standing.every(isOwed) || effects.length > 1 || isDeletedElsewhere) return []
    world.count('checked: row of a list')
    const last = standing.at(-1) as Operation
    const deletion = standing.find(({ record }) => record.method === 'DELETE')
    const blamed = (operation: Operation) => [unheard[0] ?? operation]
    if (deletion) return shown.length && deletion === last && rows === 1 ? blamed(deletion) : []
    if (!belongs(bodyOf(last))) return shown.length && rows === 1 ? blamed(last) : []
    if (!shown.length) return blamed(last)
    return shown.some(({ title }) => title === bodyOf(last).title) ? [] : blamed(last)
  }

  return (rows) => {
    const operations = onItems().sort((a, b) => a.position - b.position)
    if (operations.length > known) return
    const creates = [...new Set(operations.map(({ write }) => write.item as Write))]
    const lacking = creates.flatMap((create) =>
      judge(
        create,
        operations.filter(({ write }) => write.item === create),
        rows.filter(({ key }) => key === create.id),
      ),
    )
    world.count('checked: list')
    judgeLacking(tab, subject, lacking)
  }
}
