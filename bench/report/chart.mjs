import { CONTENDERS, ON_WEAK_LINKS, OUTBOXES } from '../contenders.mjs'
import { median } from '../harness/statistics.mjs'
import { floorOf } from '../scenarios/weak-links.mjs'
import { FLAPPING, LATENCY_MS, WEAK_LINK } from '../workload.mjs'
import { comparedScenarios } from './comparison.mjs'
import { duration, whole } from './format.mjs'

const WIDTH = 860
const MARGIN = 20
const LABEL_WIDTH = 145
/** Room for the time after the longest bar. */
const FIGURE_WIDTH = 75
const HEAD_HEIGHT = 62
const ROW_HEIGHT = 26
const BAR_HEIGHT = 18
const bandHeightOf = (ids) => HEAD_HEIGHT + ids.length * ROW_HEIGHT + 16
const HEIGHT = bandHeightOf(ON_WEAK_LINKS) + bandHeightOf(OUTBOXES) + 46
/** A bar this many times the median fills its panel. Longer ones are cut, or the others would vanish. */
const MAX_SPREAD = 3
const COLOURS = {
  own: '#0b62c4',
  peer: '#a3adb8',
  stopped: '#e3e7eb',
  ink: '#1f2328',
  note: '#59636e',
  paper: '#fff',
}

const text = (x, y, content, attributes = '') =>
  `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${content}</text>`
const weightOf = (id) => (id === 'holdpost' ? 'font-weight="600"' : '')

function bar(figures, scenario, id, { left, top, fullWidth, fullMs }) {
  const [ms, capMs, arrived] = ['ms', 'capMs', 'arrived'].map((name) => figures.median(scenario, id, name))
  const label = (x, content, attributes) => text(x, top + 14, content, attributes)
  const rect = (width, fill) =>
    `<rect x="${left.toFixed(1)}" y="${top}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" fill="${fill}"/>`
  if (!Number.isNaN(capMs)) {
    return [
      rect(fullWidth, COLOURS.stopped),
      label(left + 6, `${whole(arrived)} arrived`, `font-size="12" fill="${COLOURS.note}"`),
      label(left + fullWidth + 6, `over ${duration(capMs)}`, weightOf(id)),
    ].join('')
  }
  if (Number.isNaN(ms)) {
    return label(left, figures.hasFailed(scenario, id) ? 'failed' : 'not measured', `fill="${COLOURS.note}"`)
  }
  const width = Math.min(1, ms / fullMs) * fullWidth
  const cut = `<path d="M${(left + width - 20).toFixed(1)} ${top + BAR_HEIGHT + 2}l8 -${BAR_HEIGHT + 4}" stroke="${COLOURS.paper}" stroke-width="4"/>`
  return [
    rect(width, id === 'holdpost' ? COLOURS.own : COLOURS.peer),
    ms > fullMs ? cut : '',
    label(left + width + 6, duration(ms), weightOf(id)),
  ].join('')
}

function scaleOf(figures, scenario) {
  const measured = OUTBOXES.flatMap((id) => ['ms', 'capMs'].map((name) => figures.median(scenario, id, name)))
  const finished = OUTBOXES.map((id) => figures.median(scenario, id)).filter((ms) => !Number.isNaN(ms))
  const longest = Math.max(...measured.filter((ms) => !Number.isNaN(ms)))
  return Math.min(longest, median(finished) * MAX_SPREAD)
}

/** A heading, and under it panels side by side with a bar for each contender. */
function band(figures, top, heading, panels, ids) {
  const panelWidth = (WIDTH - 2 * MARGIN - LABEL_WIDTH) / panels.length
  const rowTop = (row) => top + HEAD_HEIGHT + row * ROW_HEIGHT
  return [
    text(MARGIN, top + 24, heading, 'font-size="16" font-weight="600"'),
    ...ids.map((id, row) => text(MARGIN, rowTop(row) + 14, CONTENDERS[id].title, weightOf(id))),
    ...panels.flatMap(({ scenario, title }, column) => {
      const left = MARGIN + LABEL_WIDTH + column * panelWidth
      const scale = { left, fullWidth: panelWidth - FIGURE_WIDTH, fullMs: scaleOf(figures, scenario) }
      return [
        text(left, rowTop(0) - 10, title, 'font-weight="600"'),
        ...ids.map((id, row) => bar(figures, scenario, id, { ...scale, top: rowTop(row) })),
      ]
    }),
  ]
}

/** It has a background of its own, so that it can be read on a dark page. */
export function chart(figures) {
  const link = `${(WEAK_LINK.bytesPerSecond * 8) / 1000} kbit/s, ${WEAK_LINK.roundTripMs} ms a round trip`
  const title = `Deliver ${whole(figures.count)} writes of 1 KB on a weak link: ${link}`
  const weak = [
    { scenario: 'slow-link', title: `Always up (the floor is ${duration(floorOf(figures.count).ms)})` },
    {
      scenario: 'flapping-link',
      title: `Up for ${FLAPPING.upMs / 1000} s in every ${FLAPPING.periodMs / 1000}`,
    },
  ]
  // One submit is left out: three peers return before they have stored it.
  const fast = comparedScenarios(figures.count).filter(({ scenario }) => scenario !== 'submit')
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" height="${HEIGHT}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="${COLOURS.ink}">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" rx="6" fill="${COLOURS.paper}"/>`,
    ...band(figures, 8, title, weak, ON_WEAK_LINKS),
    ...band(
      figures,
      8 + bandHeightOf(ON_WEAK_LINKS),
      `On a fast link: ${LATENCY_MS} ms a request`,
      fast,
      OUTBOXES,
    ),
    text(
      MARGIN,
      HEIGHT - 16,
      'Shorter is better. Each panel has its own scale, from zero. A cut bar runs off it. A pale one did not finish.',
      `font-size="12" fill="${COLOURS.note}"`,
    ),
    '</svg>\n',
  ].join('\n')
}
