import { CONTENDERS, OUTBOXES } from '../contenders.mjs'
import { duration, kilobytes, table, whole } from './format.mjs'

/** The timed scenarios that every contender takes part in. */
export const comparedScenarios = (count) => [
  { scenario: 'submit', title: 'One submit, p50' },
  { scenario: 'burst', title: `${whole(count)} at once, all stored` },
  { scenario: 'drain', title: `Drain ${whole(count)}` },
  { scenario: 'end-to-end', title: `${whole(count)} stored and confirmed` },
]

function timeCell({ median, runs, hasFailed }, scenario, id) {
  if (hasFailed(scenario, id)) return 'failed'
  if (runs(scenario, id) === 0) return ''
  return duration(median(scenario, id)) + (runs(scenario, id) === 1 ? ' †' : '')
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
  return text.includes('†') ? `${text}\n\n† One run.` : text
}
