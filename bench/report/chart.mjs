import { CONTENDERS, OUTBOXES } from '../contenders.mjs'
import { median } from '../harness/statistics.mjs'
import { LATENCY_MS } from '../workload.mjs'
import { comparedScenarios } from './comparison.mjs'
import { duration } from './format.mjs'

const WIDTH = 860
const MARGIN = 20
const LABEL_WIDTH = 135
const PANEL_WIDTH = (WIDTH - 2 * MARGIN - LABEL_WIDTH) / 3
const BAR_WIDTH = PANEL_WIDTH - 70
const TOP = 78
const ROW_HEIGHT = 28
const BAR_HEIGHT = 18
const HEIGHT = TOP + OUTBOXES.length * ROW_HEIGHT + 40
/** A bar this many times the median fills its panel. Longer ones are cut, or the others would vanish. */
const MAX_SPREAD = 3
const COLOURS = { own: '#0b62c4', peer: '#a3adb8', ink: '#1f2328', note: '#59636e', paper: '#fff' }

const text = (x, y, content, attributes = '') =>
  `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${content}</text>`
const weightOf = (id) => (id === 'holdpost' ? 'font-weight="600"' : '')
const rowTop = (row) => TOP + row * ROW_HEIGHT

function bar(left, row, ms, fullMs) {
  const id = OUTBOXES[row]
  const top = rowTop(row)
  if (Number.isNaN(ms)) return text(left, top + 14, 'not measured', `fill="${COLOURS.note}"`)
  const width = Math.min(1, ms / fullMs) * BAR_WIDTH
  const fill = id === 'holdpost' ? COLOURS.own : COLOURS.peer
  const cut = `<path d="M${(left + width - 20).toFixed(1)} ${top + BAR_HEIGHT + 2}l8 -${BAR_HEIGHT + 4}" stroke="${COLOURS.paper}" stroke-width="4"/>`
  return [
    `<rect x="${left.toFixed(1)}" y="${top}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" fill="${fill}"/>`,
    ms > fullMs ? cut : '',
    text(left + width + 6, top + 14, duration(ms), weightOf(id)),
  ].join('')
}

function panel(figures, { scenario, title }, column) {
  const left = MARGIN + LABEL_WIDTH + column * PANEL_WIDTH
  const values = OUTBOXES.map((id) => figures.median(scenario, id))
  const measured = values.filter((ms) => !Number.isNaN(ms))
  const fullMs = Math.min(Math.max(...measured), median(measured) * MAX_SPREAD)
  return [
    text(left, TOP - 12, title, 'font-weight="600"'),
    ...values.map((ms, row) => bar(left, row, ms, fullMs)),
  ]
}

/** Three panels of bars. It has a background of its own, so that it can be read on a dark page. */
export function chart(figures) {
  const title = `Time for writes of 1 KB, at ${LATENCY_MS} ms a request. Shorter is better.`
  // One submit is left out: three peers return before they have stored it.
  const panels = comparedScenarios(figures.count).filter(({ scenario }) => scenario !== 'submit')
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" height="${HEIGHT}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="${COLOURS.ink}">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" rx="6" fill="${COLOURS.paper}"/>`,
    text(MARGIN, 32, title, 'font-size="16" font-weight="600"'),
    ...OUTBOXES.map((id, row) => text(MARGIN, rowTop(row) + 14, CONTENDERS[id].title, weightOf(id))),
    ...panels.flatMap((compared, column) => panel(figures, compared, column)),
    text(
      MARGIN,
      HEIGHT - 16,
      'Each panel has its own scale, from zero. A cut bar runs off it.',
      `font-size="12" fill="${COLOURS.note}"`,
    ),
    '</svg>\n',
  ].join('\n')
}
