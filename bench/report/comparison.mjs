import { CONTENDERS, OUTBOXES } from '../contenders.mjs'
import { duration, kilobytes, table, whole } from './format.mjs'

/** The timed scenarios that every contender takes part in. */
export const comparedScenarios = (count) => [
  { scenario: 'submit', title: 'One submit, p50' },
  { scenario: 'burst', title: `${whole(count)} at once, all stored` },
  { scenario: 'drain', title: `Drain ${whole(count)}` },
  { scenario: 'end-to-end', title: `${whole(count)} stored and confirmed` },
]

const NOTES = { '†': 'One run.', '‡': 'Some writes arrived out of order.' }

function timeCell({ median, worst, runs, hasFailed }, scenario, id) {
  if (hasFailed(scenario, id)) return 'failed'
  if (runs(scenario, id) === 0) return ''
  const marks = (runs(scenario, id) === 1 ? '†' : '') + (worst(scenario, id, 'reordered') > 0 ? '‡' : '')
  return `${duration(median(scenario, id))} ${marks}`.trim()
}

export function comparisonTable(figures) {
  const compared = comparedScenarios(figures.count)
  const rows = [...OUTBOXES, 'raw-indexeddb'].flatMap((id) => {
    const { title, returns = '' } = CONTENDERS[id]
    const cells = compared.map(({ scenario }) => timeCell(figures, scenario, id))
    const bytes = figures.median('size', id, 'bytes')
    cells.push(Number.isNaN(bytes) ? '' : kilobytes(bytes))
    return cells.some(Boolean) ? [[title, returns, ...cells]] : []
  })
  if (rows.length === 0) return ''
  const text = table(['', 'A submit returns', ...compared.map(({ title }) => title), 'Gzipped'], rows)
  const notes = Object.entries(NOTES).filter(([mark]) => text.includes(mark))
  return `${text}\n\n${notes.flat().join(' ')}`.trim()
}
