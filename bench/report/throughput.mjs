import { DATABASES } from '../scenarios/throughput.mjs'
import { table, whole } from './format.mjs'

export function throughputTable({ median, runs }) {
  const rows = Object.entries(DATABASES)
    .filter(([id]) => runs('server', id) > 0)
    .flatMap(([id, title]) =>
      ['empty', 'full'].map((state) => [
        title,
        ...['Receipts', 'Without', 'With', 'Batched'].map((name) =>
          whole(median('server', id, state + name)),
        ),
      ]),
    )
  const head = ['Writes a second', 'Receipts at the start', 'Without Holdpost', 'With receipts', 'In batches']
  return rows.length > 0 ? table(head, rows) : ''
}
