import { gzipSync } from 'node:zlib'
import { fieldDay, JOBS_ENDPOINT, SAVES, saveAt } from '../field-day.mjs'
import { withDjango } from '../harness/django.mjs'
import { drainOver, floorMsOf, randomOutages } from '../harness/outages.mjs'
import { range, SECOND_LINK, WEAK_LINK } from '../workload.mjs'
import { ROUNDS } from './weak-links.mjs'

const CAP_MS = 480_000
const gzippedSize = (values) => gzipSync(values.map((value) => JSON.stringify(value)).join('')).length

/** Stores with `step`, drains over a weak link, and compares the time with the least that `bytes` need. */
async function drain(lab, { link: shape = WEAK_LINK, outagesOf }, { origin, settings, step, bytes, turn }) {
  const link = await lab.openLink(origin)
  const tab = await lab.openTab({ online: false, settings })
  await tab.call('step', ...step)
  link.shape(shape)
  await turn.startTogether()
  const { drained, traffic } = await drainOver(link, tab, { capMs: CAP_MS, outages: outagesOf?.() })
  if (!drained) throw new Error(`The queue had not drained after ${CAP_MS / 1000} s.`)
  const floorMs = floorMsOf(bytes, shape, outagesOf?.())
  return { tab, figures: { ms: drained.ms, floorMs, overFloor: drained.ms / floorMs, ...traffic } }
}

const sidesOf = (entries) =>
  entries.flatMap((entry) =>
    ROUNDS.map((round) => ({
      contender: 'holdpost-field',
      side: `${entry.id} ${round}`,
      ...entry,
      ...(entry.link && { outagesOf: () => randomOutages(round) }),
    })),
  )

export const longDocuments = {
  name: 'documents',
  about: `${SAVES} saves of 200 KB on the slow link`,
  cases: () => sidesOf([{ id: 'holdpost' }]),
  async measure(lab, entry, turn) {
    const saves = range(SAVES).map(saveAt)
    const bytes = gzippedSize(saves.map(({ body }) => body))
    const { figures } = await drain(lab, entry, { step: ['storeDocuments'], bytes, turn })
    const { log } = await lab.backend.call('arrivals')
    const byDocument = (rows) => JSON.stringify(rows.toSorted((a, b) => a.id.localeCompare(b.id)))
    const sent = saves.map(({ id, body }) => ({ id, title: body.title, length: body.text.length }))
    if (byDocument(log) !== byDocument(sent)) throw new Error('The saves did not arrive once and in order.')
    return figures
  },
}

/** Throws unless each write is there once and whole, under its job's real id, with the patches in order. */
function checkDay(rows, writes) {
  const rowOf = new Map(rows.map((row) => [row.number, row]))
  const jobIds = writes.filter(({ kind }) => kind === 'job').map(({ number }) => rowOf.get(number)?.id)
  const isRight = ({ number, job, kind, text, size }, index) => {
    const row = rowOf.get(number)
    const follows = kind === 'patch' && writes[index - 1].kind === 'patch' && rowOf.get(number - 1)
    return (
      row?.length === (size ?? text.length) &&
      row.job === (kind === 'job' ? null : jobIds[job]) &&
      (!follows || follows.id < row.id)
    )
  }
  if (rows.length !== writes.length || !writes.every(isRight))
    throw new Error('The day did not arrive as it was submitted.')
}

async function measureDay(lab, entry, turn, { origin, settings, readRows }) {
  const { hasPhotos } = entry
  const writes = fieldDay({ hasPhotos })
  const texts = writes.filter(({ text }) => text).map(({ number, text }) => ({ number, text }))
  const bytes = writes.reduce((sum, { size = 0 }) => sum + size, gzippedSize(texts))
  const step = ['storeFieldDay', { hasPhotos }]
  const { tab, figures } = await drain(lab, entry, { origin, settings, step, bytes, turn })
  checkDay(await readRows(), writes)
  return { ...figures, textMs: await tab.call('step', 'textMs') }
}

const onBothServers = (suffix, rest) =>
  ['server', 'gateway'].map((through) => ({ id: through + suffix, through, ...rest }))

function measure(lab, entry, turn) {
  if (entry.through === 'server') {
    const readRows = () => lab.backend.call('jobWrites')
    return measureDay(lab, entry, turn, { settings: { endpoint: JOBS_ENDPOINT }, readRows })
  }
  return withDjango(turn.scriptFolder, ({ django, gateway: { origin } }) =>
    measureDay(lab, entry, turn, { origin, settings: { django: 'gateway' }, readRows: django.jobWrites }),
  )
}

export const fieldDayOnSlowLink = {
  name: 'field-day',
  about:
    "20 jobs with their lines, patches and photos on the slow link, to Holdpost's server and the gateway",
  cases: () =>
    sidesOf([
      ...onBothServers('-text', { hasPhotos: false, wave: 0 }),
      ...onBothServers('', { hasPhotos: true, wave: 1 }),
    ]),
  measure,
}

export const fieldDayOnSecondLink = {
  name: 'field-day-second',
  about: 'the same on the link that drops at random times',
  cases: () => sidesOf(onBothServers('', { hasPhotos: true, link: SECOND_LINK })),
  measure,
}
