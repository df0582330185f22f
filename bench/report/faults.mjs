import { CONTENDERS, OUTBOXES } from '../contenders.mjs'
import { FAULT_WRITES, FAULTS } from '../scenarios/faults.mjs'
import { table } from './format.mjs'

const HARMS = ['lost', 'doubled', 'reordered', 'damaged', 'stuck', 'refused']

function cellOf({ worst, runs, hasFailed }, id) {
  if (hasFailed('faults', id)) return 'failed'
  if (runs('faults', id) === 0) return ''
  const harms = HARMS.filter((harm) => worst('faults', id, harm) > 0)
  return harms.map((harm) => `**${worst('faults', id, harm)} ${harm}**`).join(', ') || 'no harm'
}

export function faultTable(figures) {
  const rows = OUTBOXES.flatMap((contender) => {
    const cells = Object.keys(FAULTS).map((fault) => cellOf(figures, `${contender}/${fault}`))
    return cells.some(Boolean) ? [[CONTENDERS[contender].title, ...cells]] : []
  })
  const head = [`Of ${FAULT_WRITES} writes`, ...Object.values(FAULTS).map(({ title }) => title)]
  return rows.length > 0 ? table(head, rows) : ''
}
