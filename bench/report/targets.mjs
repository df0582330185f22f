import { CONTENDERS, PEERS } from '../contenders.mjs'
import { SAVES } from '../field-day.mjs'
import { GATEWAY_HEAP_MB } from '../harness/django.mjs'
import { UPLOADS, uploadMibOf } from '../scenarios/gateway.mjs'
import { sizesOf } from '../scenarios/growth.mjs'
import { LARGE_READS, LISTS, listedRowsOf, MAX_READ_BYTES } from '../scenarios/reading.mjs'
import { DATABASES } from '../scenarios/throughput.mjs'
import { floorOf } from '../scenarios/weak-links.mjs'
import { ENTITIES, LATENCY_MS } from '../workload.mjs'
import { duration, kilobytes, megabytes, percent, table, times, whole } from './format.mjs'
import { cutShare } from './links.mjs'

/** `value` is NaN where the run lacks a figure for the row. `isMet` is absent where it has no target. */
const row = (work, target, value, figure, isMet) => ({ work, target, value, figure, isMet })

function ratioRow(work, limit, against, ms, floorMs) {
  const ratio = ms / floorMs
  const figure = `${times(ratio)}: ${duration(ms)} against ${duration(floorMs)}`
  return row(work, `at most ${limit}× ${against}`, ratio, figure, ratio <= limit)
}

/** A run that the cap ended has no time. It is only known to be slower than the cap. */
function timeOf({ median }, scenario, id) {
  const capMs = median(scenario, id, 'capMs')
  const isCapped = !Number.isNaN(capMs)
  const ms = isCapped ? capMs : median(scenario, id)
  return { ms, isCapped, title: CONTENDERS[id].title, text: `${isCapped ? 'over ' : ''}${duration(ms)}` }
}

function leadRow(figures, work, scenario, limit) {
  const target = `at least ${limit}× as fast as the best untuned peer`
  const own = timeOf(figures, scenario, 'holdpost')
  const [best] = PEERS.map((peer) => timeOf(figures, scenario, peer))
    .filter(({ ms }) => !Number.isNaN(ms))
    .sort((a, b) => a.ms - b.ms)
  // A peer whose run failed might have been the best.
  if (!best || PEERS.some((peer) => figures.hasFailed(scenario, peer))) return row(work, target, Number.NaN)
  const lead = best.ms / own.ms
  const against = `${own.text} against ${best.text} for ${best.isCapped ? 'each peer' : best.title}`
  if (own.isCapped) return row(work, target, lead, against, false)
  return row(work, target, lead, `${best.isCapped ? 'over ' : ''}${times(lead)}: ${against}`, lead >= limit)
}

function peerRow({ median }, work, scenario, peer) {
  const ratio = ratioRow(work, 1, '', median(scenario, 'holdpost'), median(scenario, peer))
  return { ...ratio, target: `no slower than ${CONTENDERS[peer].title}` }
}

function fieldRows({ median }) {
  const floorRow = (work, scenario, id) =>
    ratioRow(work, 1.2, 'the floor', median(scenario, id), median(scenario, id, 'floorMs'))
  // Each round on the second link has its own outages, and so its own floor.
  const checkRow = (work, scenario, id) => {
    const ratio = median(scenario, id, 'overFloor')
    return row(`${work}, on the second link`, 'none', ratio, `${times(ratio)} the floor`)
  }
  return [
    floorRow(`${SAVES} saves of 200 KB on the slow link`, 'documents', 'holdpost'),
    ...Object.entries({ server: "Holdpost's server", gateway: 'the gateway' }).flatMap(([id, through]) => [
      floorRow(`The field day on the slow link, through ${through}`, 'field-day', id),
      ratioRow(
        'Its text, while the photos go',
        1.5,
        'the time with no photos',
        ...[id, `${id}-text`].map((day) => median('field-day', day, 'textMs')),
      ),
      checkRow('The same day', 'field-day-second', id),
    ]),
    checkRow('The drain of 1 KB writes', 'second-link', 'holdpost'),
  ]
}

function weakLinkRows(figures) {
  const [slow, flapping] = ['the slow link', 'the link that comes and goes'].map(
    (link) => `Drain ${whole(figures.count)} on ${link}`,
  )
  const own = timeOf(figures, 'slow-link', 'holdpost')
  const floor = 'the floor: the gzipped bodies, and two round trips'
  const floorRow = ratioRow(slow, 1.2, floor, own.ms, floorOf(figures.count).ms)
  const share = cutShare(figures, 'holdpost')
  return [
    own.isCapped ? { ...floorRow, figure: own.text, isMet: false } : floorRow,
    peerRow(figures, slow, 'slow-link', 'replicache-gzip'),
    leadRow(figures, flapping, 'flapping-link', 2.7),
    row(flapping, 'at most 20% of the bytes sent twice', share, percent(share), share <= 0.2),
  ]
}

function storingRows({ median, count }) {
  const pair = (scenario) => [median(scenario, 'holdpost'), median(scenario, 'raw-indexeddb')]
  return [
    ratioRow('One awaited `submit`, p50', 2, 'a raw strict write', ...pair('submit')),
    ratioRow(`${whole(count)} submits at once, all stored`, 2.5, 'one raw transaction', ...pair('burst')),
  ]
}

function drainRows(figures) {
  const { median, count } = figures
  const shareRow = (work, scenario, share) => {
    const ms = median(scenario, 'holdpost')
    const limitMs = (count * LATENCY_MS * share) / 100
    return row(
      work,
      `at most ${share}% of one by one (${duration(limitMs)})`,
      ms,
      duration(ms),
      ms <= limitMs,
    )
  }
  const scattered = median('drain-many-entities', 'holdpost')
  const keys = [median('drain-keys', 'holdpost-keys'), median('drain-keys', 'raw-fetch')]
  return [
    peerRow(figures, `Drain ${whole(count)} over ${ENTITIES} entities`, 'drain', 'rxdb'),
    shareRow(`Drain ${whole(count)} on one entity`, 'drain-one-entity', 2),
    row(`Drain ${whole(count)}, each on an entity of its own`, 'none', scattered, duration(scattered)),
    ratioRow('The drain on a server that only honours keys', 1.15, 'raw fetches, four at a time', ...keys),
  ]
}

function endToEndRow(figures) {
  const work = `From the first submit until ${whole(figures.count)} are stored and confirmed`
  return peerRow(figures, work, 'end-to-end', 'replicache')
}

function firstTokenRows({ median }) {
  const floorMs = median('first-token', 'raw-fetch')
  const servers = {
    'holdpost-keys': 'where the server honours keys',
    holdpost: 'on a plain route, after a probe',
  }
  return Object.entries(servers).map(([contender, where]) => {
    const ms = median('first-token', contender)
    return row(
      `The first token of a streamed answer, ${where}`,
      'at most 20 ms later than with `fetch`',
      ms - floorMs,
      `${duration(ms)} against ${duration(floorMs)}`,
      ms - floorMs <= 20,
    )
  })
}

function backlogRows({ median, count }) {
  const against = `the cost with ${whole(count)}`
  return Object.entries({ submitMs: 'A submit', msPerOperation: 'The drain per operation' }).flatMap(
    ([name, work]) => {
      const rowFor = (scenario, factor) =>
        ratioRow(
          `${work}, with ${whole(count * factor)} queued`,
          1.5,
          against,
          median(scenario, `x${factor}`, name),
          median('backlog', 'x1', name),
        )
      return [rowFor('backlog', 10), { ...rowFor('backlog-large', 100), target: 'none', isMet: undefined }]
    },
  )
}

function growthRows({ median, count }) {
  const [few, many] = Object.values(sizesOf(count)).map(whole)
  const rowFor = (work, stored, scenario) =>
    ratioRow(
      `${work}, with ${many} ${stored}`,
      1.5,
      `the cost with ${few}`,
      median(scenario, 'many'),
      median(scenario, 'few'),
    )
  const [besideListMs, aloneMs, slowestMs] = ['besideListMs', 'aloneMs', 'slowestMs'].map((name) =>
    median('keystroke', 'holdpost-growth', name),
  )
  const work = `Storing a keystroke beside a live list of ${many} rows, p50`
  const typing = ratioRow(work, 2, 'the time with no list', besideListMs, aloneMs)
  return [
    rowFor('A list view', 'receipts', 'list-view'),
    rowFor('A page of reviews', 'reviews', 'review-page'),
    rowFor('The dirty drafts', 'drafts', 'dirty-drafts'),
    { ...typing, figure: `${typing.figure}; the slowest took ${duration(slowestMs)}` },
  ]
}

function readingRows({ median, count }) {
  const submitRow = ([id, name]) =>
    ratioRow(
      `\`submit\` beside a \`${name}\` of ${whole(listedRowsOf(count))} rows`,
      2,
      'the time with no list',
      median('submit-beside-list', id, 'besideListMs'),
      median('submit-beside-list', id, 'aloneMs'),
    )
  const bytes = median('large-reads', 'holdpost-growth', 'bytes')
  const work = `The heap after ${LARGE_READS.count} reads of ${megabytes(LARGE_READS.characters)}`
  const target = `at most twice \`maxReadBytes\`: ${megabytes(2 * MAX_READ_BYTES)}`
  return [
    ...Object.entries(LISTS).map(submitRow),
    row(work, target, bytes, megabytes(bytes), bytes <= 2 * MAX_READ_BYTES),
  ]
}

function openRows({ median, count }) {
  const rowFor = (work, figure) =>
    ratioRow(
      `Open and ${work}, with ${whole(count * 10)} queued`,
      2,
      'opening the raw database and reading a page',
      median('open', 'holdpost', figure),
      median('open', 'raw-indexeddb'),
    )
  return [
    rowFor('first request (the probe)', 'firstRequestMs'),
    rowFor('first write, after that round trip', 'ms'),
  ]
}

const DRAINS = [
  ['drain', 'holdpost'],
  ['drain-one-entity', 'holdpost'],
  ['drain-many-entities', 'holdpost'],
  ['drain-keys', 'holdpost-keys'],
  ['backlog', 'x1'],
  ['backlog', 'x10'],
  ['backlog-large', 'x100'],
]

function mainThreadRow({ worst, runs }) {
  const measured = DRAINS.filter((drain) => runs(...drain) > 0)
  const total = measured.reduce((sum, drain) => sum + runs(...drain), 0)
  const longest = total ? Math.max(...measured.map((drain) => worst(...drain, 'longestTaskMs'))) : Number.NaN
  const figure = `${longest ? `the longest took ${duration(longest)}` : 'none'}; drains watched: ${total}`
  return row('Main thread during a drain', 'no task over 50 ms', longest, figure, longest === 0)
}

function footprintRows({ median, worst, count }) {
  const heap = median('backlog-large', 'x100', 'heapBytes')
  const [seconds, requests, transactions, timers] = ['seconds', 'requests', 'transactions', 'timers'].map(
    (name) => worst('idle', 'holdpost', name),
  )
  const activity = requests + transactions + timers
  const idle = `${requests} requests, ${transactions} transactions and ${timers} timers in ${seconds} s`
  const bytes = median('size', 'holdpost', 'bytes')
  return [
    row(`Heap with ${whole(count * 100)} queued`, 'under 30 MB', heap, megabytes(heap), heap < 30e6),
    row('Idle with an empty queue', 'no requests, no writes, no polling', activity, idle, activity === 0),
    row(
      '`import { createOutbox }`, minified and gzipped',
      'at most 64 KB',
      bytes,
      kilobytes(bytes),
      bytes <= 64_000,
    ),
  ]
}

function serverRows({ median, count }) {
  return Object.entries(DATABASES).flatMap(([id, title]) => {
    const [share, kept] = ['emptyPercent', 'fullKept'].map((name) => median('server', id, name))
    return [
      row(
        `Server on ${title}`,
        'at least 60% of the throughput without receipts',
        share,
        `${share}%`,
        share >= 60,
      ),
      row(
        `Server on ${title}, with ${whole(count * 1000)} receipts`,
        'no slower, give or take 5% of noise',
        kept,
        `${whole(kept)}% of the throughput with none`,
        kept >= 95,
      ),
    ]
  })
}

function gatewayLinkRows({ median, count }) {
  const work = `Drain ${whole(count)} on the slow link, through the gateway to Django`
  const of = (id, name) => median('gateway-link', id, name)
  const stopped = (id) => `over ${duration(of(id, 'capMs'))}, when ${whole(of(id, 'arrived'))} had arrived`
  const [ms, isPlainCapped] = [of('gateway', 'ms'), of('plain', 'capMs') > 0]
  const floorRow = ratioRow(work, 1.75, 'the floor', ms, floorOf(count).ms)
  if (of('gateway', 'capMs') > 0) return [{ ...floorRow, value: 0, figure: stopped('gateway') }]
  const lead = of('plain', isPlainCapped ? 'capMs' : 'ms') / ms
  const figure = isPlainCapped
    ? `over ${times(lead)}: ${duration(ms)} against ${stopped('plain')}`
    : `${times(lead)}: ${duration(ms)} against ${duration(of('plain', 'ms'))}`
  return [floorRow, row(work, 'at least 8× as fast as without the gateway', lead, figure, lead >= 8)]
}

function gatewayCostRows({ median, count }) {
  const [added, through, direct, lookUp] = ['ms', 'throughMs', 'directMs', 'lookUpMs'].map((name) =>
    median('gateway-write', 'holdpost', name),
  )
  const peak = median('gateway-uploads', 'holdpost', 'peakBytes')
  return [
    row(
      'One write through the gateway to Django, p50',
      'at most 5 ms more, beside the look-up of the user',
      added,
      `${duration(added)}: ${duration(through)} against ${duration(direct)} and a look-up of ${duration(lookUp)}`,
      added <= 5,
    ),
    row(
      `${UPLOADS} uploads of ${uploadMibOf(count)} MiB at once through the gateway`,
      `all arrive, under a heap of ${GATEWAY_HEAP_MB} MB`,
      peak,
      `all arrived, and the whole process peaked at ${megabytes(peak)}`,
      // Buffers lie outside the heap, so its limit alone would let a gateway that kept the bodies pass.
      peak <= GATEWAY_HEAP_MB * 2 ** 20,
    ),
  ]
}

function cellsOf({ work, target, value, figure, isMet }) {
  if (Number.isNaN(value)) return [work, target, 'not measured', '']
  return [work, target, figure, { true: 'met', false: '**missed**' }[isMet] ?? '']
}

export function targetTable(figures, { measuredOnly = false } = {}) {
  const rows = [
    weakLinkRows,
    fieldRows,
    storingRows,
    drainRows,
    endToEndRow,
    firstTokenRows,
    backlogRows,
    growthRows,
    readingRows,
    openRows,
    mainThreadRow,
    footprintRows,
    serverRows,
    gatewayLinkRows,
    gatewayCostRows,
  ]
    .flatMap((rowsOf) => rowsOf(figures))
    .filter(({ value }) => !measuredOnly || !Number.isNaN(value))
  return rows.length > 0 ? table(['Work', 'Target', 'Measured', 'Result'], rows.map(cellsOf)) : ''
}
