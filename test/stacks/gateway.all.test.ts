import { describe, expect, test } from 'vitest'
import { until } from '../support/until.js'
import { apache } from './rig/apache.js'
import { startRails } from './rig/backends.js'
import { type Site, shareSites, signInAnn, startGuideDjango, type Tab } from './rig/gateway-site.js'

const NOTES = 40
const RESETS = 10
const DROPS = 5
/** The outbox's default. No more writes than this can be at the app at once. */
const CONCURRENCY = 4

const STACKS = [
  { name: 'Django REST Framework', startApp: (folder: string) => startGuideDjango(folder) },
  { name: 'Rails', startApp: startRails },
  { name: 'Apache with PHP', startApp: apache.start },
]

/** Five writes for each note, all on its local id. Gives the hash of each note's photo. */
function queueWork(tab: Tab): Promise<string[]> {
  return tab.evaluate(async (count) => {
    const hashes = []
    for (let number = 0; number < count; number++) {
      const id = outbox.newId()
      const text = 'All is well. '.repeat(50)
      const write = (method, step, rest) =>
        outbox.submit({
          entityId: `note/${id}`,
          method,
          url: `/api/notes/${id}`,
          body: { title: `${number} ${step}`, ...(method !== 'PATCH' && { text }) },
          meta: { effect: `${method === 'POST' ? 'create' : 'update'} ${number} ${step}` },
          ...rest,
        })
      // Some are larger than nginx takes by default.
      const photo = new Uint8Array(number % 10 === 5 ? 1_500_000 : 40_000)
      crypto.getRandomValues(photo.subarray(-40_000))
      const hash = new Uint8Array(await crypto.subtle.digest('SHA-256', photo))
      hashes.push([...hash].map((byte) => byte.toString(16).padStart(2, '0')).join(''))
      const form = new FormData()
      form.set('note', id)
      form.set('file', new File([photo], `${number}.jpg`, { type: 'image/jpeg' }))

      await write('POST', 'made', { url: '/api/notes', creates: id })
      await write('PUT', 'saved')
      await write('POST', 'photo', {
        entityId: `photos/${id}`,
        url: '/api/photos',
        body: form,
        meta: { effect: `attach ${number}.jpg` },
      })
      await write('PATCH', 'renamed')
      if (number % 4) await write('PATCH', 'finished')
      else await write('DELETE', '', { body: undefined, meta: { effect: `delete ${number} renamed` } })
    }
    return hashes
  }, NOTES)
}

/** Sets the faults. Each is due at a point of the drain, so all of them strike on a machine of any speed. */
function setFaults({ link, tap, gateway, database }: Site) {
  const struck = { resets: 0, drops: 0, cutUploads: 0, lapses: 0, kills: 0 }
  const atKill = { held: new Set<string>(), seen: new Set<string>() }
  const pending: Promise<unknown>[] = []

  async function drop() {
    const { refused } = link
    link.goDown()
    // Longer than Chromium's own resends, so that the outbox sees the failure.
    await until(() => link.refused > refused + CONCURRENCY)
    link.comeUp()
  }

  let successes = 0
  link.onAnswer = ({ path, status }) => {
    if (path === '/login' || status >= 300) return
    successes++
    if (successes % 2 && struck.resets < RESETS) {
      struck.resets++
      return 'reset'
    }
    if (successes % 6 === 4 && struck.drops < DROPS) {
      struck.drops++
      pending.push(drop())
    }
  }
  link.cutsUpload = ({ bytes }) => bytes > 500_000 && !struck.cutUploads && !!++struck.cutUploads

  let isKilling = false
  async function kill() {
    isKilling = true
    // Once this has passed through it, the gateway has had every answer that the tap let by.
    await (await fetch(`http://127.0.0.1:${gateway.port}/app.html`)).text()
    await gateway.stop('SIGKILL')
    for (const { key, isAnswered } of tap.writes) (isAnswered ? atKill.seen : atKill.held).add(key)
    isKilling = false
    await gateway.startAgain()
  }

  tap.onAnswer = ({ method, path, status }) => {
    const done = database.effects().length
    if (!struck.kills && done >= 20 && method === 'POST' && path !== '/login' && status === 201) {
      struck.kills++
      pending.push(kill())
    }
    if (!struck.lapses && done >= 100) {
      struck.lapses++
      database.endSessions()
    }
    return isKilling ? 'hold' : undefined
  }
  return { struck, atKill, ended: () => Promise.all(pending) }
}

/** As the person would: signs in when asked, and answers each review by looking at the server. Gives the reviews. */
async function drain(tab: Tab, { database }: Site, user: string) {
  const reviews = []
  let wasAskedToSignIn = false
  await until(async () => {
    const status = await tab.evaluate(() => outbox.status)
    if (status.needsSignIn) {
      // A second sign-in would change the CSRF token under the writes that are on their way.
      // One that meets a drop of the link is tried again.
      wasAskedToSignIn ||= await tab.evaluate(
        (user) =>
          signIn(user).then(
            () => true,
            () => false,
          ),
        user,
      )
      await tab.evaluate(() => outbox.resume())
    }
    for (const operation of await tab.evaluate(() => outbox.list({ needsReview: true }))) {
      const { operationId, meta } = operation
      reviews.push(operation)
      const made = database.notes().find(({ title }) => `create ${title}` === meta.effect)
      const choice = database.effects().includes(meta.effect) ? { arrived: true, id: made?.id } : 'mine'
      await tab.evaluate((...args) => outbox.resolve(...args), operationId, choice)
    }
    return status.pending + status.sending + status.needsReview === 0
  }, 150_000)
  return { reviews, wasAskedToSignIn }
}

const startSite = shareSites()

describe.each(STACKS)('$name behind the gateway', ({ startApp }) => {
  test.each([
    { layout: 'alone', behindNginx: false },
    { layout: 'and nginx', behindNginx: true },
  ])(
    '$layout: 200 writes take effect once, through every fault',
    { timeout: 240_000 },
    async ({ behindNginx }) => {
      const site = await startSite({ startApp, behindNginx })
      const { link, tap, database } = site
      const tab = await site.openTab()
      const options = await signInAnn(tab)
      link.goDown()
      await tab.evaluate((options) => start(options), options)
      const hashes = await queueWork(tab)
      const queued = await tab.evaluate(() => outbox.list())
      expect(queued).toHaveLength(200)

      const { struck, atKill, ended } = setFaults(site)
      link.comeUp()
      const { reviews, wasAskedToSignIn } = await drain(tab, site, options.user)
      await ended()
      expect(struck).toEqual({ resets: RESETS, drops: DROPS, cutUploads: 1, lapses: 1, kills: 1 })
      expect(wasAskedToSignIn).toBe(true)

      // A review is right only where the app's own side of the gateway shows why nobody can know.
      const causeOf = ({ operationId, review }) => {
        if (review.reason !== 'outcome_unknown') return review
        if (atKill.held.has(operationId)) return 'at the app during the kill'
        if (tap.writes.some(({ key, status }) => key === operationId && status === 302))
          return 'redirected by the lapse, in the middle of a batch'
        const isUnanswered = JSON.stringify(review).includes('no-answer')
        return isUnanswered && !atKill.seen.has(operationId)
          ? 'on its way to the app during the kill'
          : review
      }
      const causes = reviews.map(causeOf)
      expect(causes.filter((cause) => typeof cause !== 'string')).toEqual([])
      expect(causes).toContain('at the app during the kill')
      for (const moment of [/kill/, /lapse/]) {
        expect(causes.filter((cause) => moment.test(cause)).length).toBeLessThanOrEqual(CONCURRENCY)
      }

      // A PUT is safe to repeat, so one that was at the app during the kill goes again without a question.
      const repeatable = queued.filter(
        ({ operationId, method }) => method === 'PUT' && atKill.held.has(operationId),
      )
      const effects = database
        .effects()
        .filter(
          (effect, index, all) =>
            all.indexOf(effect) === index || !repeatable.some(({ meta }) => meta.effect === effect),
        )
      const byNote = (list: string[]) =>
        list
          .filter((effect) => !effect.startsWith('attach'))
          .toSorted((a, b) => Number(a.split(' ')[1]) - Number(b.split(' ')[1]))
      expect(byNote(effects)).toEqual(byNote(queued.map(({ meta }) => meta.effect)))

      const noteIds = await tab.evaluate(
        (creates) => Promise.all(creates.map(({ entityId }) => outbox.serverId(entityId.split('/')[1]))),
        queued.filter(({ meta }) => meta.effect.startsWith('create')),
      )
      const byId = (a, b) => (a.id ?? a.note) - (b.id ?? b.note)
      const notes = noteIds.map((id, number) => ({ id: Number(id), title: `${number} finished` }))
      expect(database.notes()).toEqual(notes.filter((_, number) => number % 4).sort(byId))
      const photos = notes.map(({ id }, number) => ({
        note: id,
        name: `${number}.jpg`,
        sha256: hashes[number],
      }))
      expect(database.photos()).toEqual(photos.sort(byId))
      expect(link.writes.some(({ path }) => path.startsWith('/api/holdpost'))).toBe(true)
    },
  )
})
