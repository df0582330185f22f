import { CONTENDERS, ON_WEAK_LINKS } from '../contenders.mjs'
import { floorOf } from '../scenarios/weak-links.mjs'
import { timeCell, withNotes } from './comparison.mjs'
import { duration, kilobytes, percent, table, times, whole } from './format.mjs'

export const cutShare = ({ median }, id) =>
  median('flapping-link', id, 'cutBytes') / median('flapping-link', id, 'upBytes')

const shown = (value, format) => (Number.isNaN(value) ? '' : format(value))

export function linkTable(figures) {
  const rows = ON_WEAK_LINKS.flatMap((id) => {
    const cellsOf = (scenario) => [
      timeCell(figures, scenario, id),
      ...['upBytes', 'downBytes'].map((name) => shown(figures.median(scenario, id, name), kilobytes)),
    ]
    const cells = [
      ...cellsOf('slow-link'),
      ...cellsOf('flapping-link'),
      shown(cutShare(figures, id), percent),
      timeCell(figures, 'second-link', id),
    ]
    return cells.some(Boolean) ? [[CONTENDERS[id].title, ...cells]] : []
  })
  if (rows.length === 0) return ''
  const floor = floorOf(figures.count)
  const head = [
    'Slow link',
    'Up',
    'Down',
    'Link that comes and goes',
    'Up',
    'Down',
    'Sent twice',
    'Second link',
  ]
  const text = table(
    [`Drain ${whole(figures.count)}`, ...head],
    [...rows, ['Floor', duration(floor.ms), kilobytes(floor.bytes), '', '', '', '', '', '']],
  )
  return `${withNotes(text)}\n\nTogether, the bodies shrink ${times(floor.ratio)} under gzip.`
}
