import { expect, test } from 'vitest'
import { bundleReleased, FORMAT_2_COMMIT } from '../format/released.js'
import { until } from '../support/until.js'
import { shareSites, signInAnn, startGuideDjango, type Tab } from './rig/gateway-site.js'
import { create, save } from './scenarios.js'

const scripts = await bundleReleased(
  { '/released.js': new URL('rig/page.ts', import.meta.url) },
  FORMAT_2_COMMIT,
)
const startSite = shareSites()

const submit = (tab: Tab, write: object) =>
  tab.evaluate(async (write) => (await outbox.submit(write)).operationId, write)
const outcomeOf = async (tab: Tab, id: string) =>
  (await until(() => tab.evaluate((id) => endingOf(id), id))).outcome

async function start() {
  const site = await startSite({ startApp: (folder) => startGuideDjango(folder), scripts })
  const { link } = site
  const tabs = { released: await site.openTab('/released.js'), current: await site.openTab() }
  const options = await signInAnn(tabs.current)

  /** The write commits, and the link goes down in place of its reply. */
  async function loseReplyOf(tab: Tab, write: object) {
    let isLost = false
    link.onAnswer = () => {
      link.onAnswer = () => undefined
      link.goDown()
      isLost = true
    }
    const id = await submit(tab, write)
    // Chromium resends by itself, so the link must stay down until the outbox has seen the failure.
    await until(() => isLost && tab.evaluate(() => outbox.status.sending === 0))
    return id
  }
  const open = (tab: Tab) => tab.evaluate((options) => start(options), options)
  return { ...site, tabs, open, loseReplyOf }
}

test('the released client meets a plain server', async () => {
  const { link, database, tabs, open, loseReplyOf } = await start()
  const tab = tabs.released
  await open(tab)
  const localId = await tab.evaluate(() => outbox.newId())
  const note = { entityId: `note/${localId}`, url: `/api/notes/${localId}` }
  await submit(tab, { ...create('Made'), entityId: note.entityId, creates: localId })
  expect(await outcomeOf(tab, await submit(tab, save(note, 'Saved')))).toBe('committed')

  const patch = await loseReplyOf(tab, { ...note, method: 'PATCH', body: { title: 'Renamed' } })
  link.comeUp()
  expect(await outcomeOf(tab, patch)).toBe('committed')
  const post = await loseReplyOf(tab, create('Lost'))
  link.comeUp()
  expect(await outcomeOf(tab, post)).toBe('review: outcome_unknown')

  expect(database.effects()).toEqual(['create Made', 'update Saved', 'update Renamed', 'create Lost'])
  expect(link.writes.filter(({ namesTry, path }) => namesTry || path.includes('holdpost'))).toEqual([])
})

test.each([
  { sender: 'current', heir: 'current', outcome: 'committed' },
  { sender: 'current', heir: 'released', outcome: 'review: outcome_unknown' },
  { sender: 'released', heir: 'current', outcome: 'review: outcome_unknown' },
])(
  'a $sender tab loses a reply and closes, and a $heir tab doubles nothing',
  async ({ sender, heir, outcome }) => {
    const { link, database, tabs, open, openTab, loseReplyOf } = await start()
    const next = await openTab(heir === 'released' ? '/released.js' : undefined)
    await open(tabs[sender])
    expect(await outcomeOf(tabs[sender], await submit(tabs[sender], create('First')))).toBe('committed')
    const id = await loseReplyOf(tabs[sender], create('Lost'))
    expect(link.writes.at(-1).namesTry).toBe(sender === 'current')
    await tabs[sender].close()

    link.comeUp()
    await open(next)
    expect(await outcomeOf(next, id)).toBe(outcome)
    expect(await outcomeOf(next, await submit(next, create('Next')))).toBe('committed')
    expect(database.effects()).toEqual(['create First', 'create Lost', 'create Next'])
  },
)

test.each([
  ['released', 'current'],
  ['current', 'released'],
])('a %s tab sends the writes of a %s tab beside it once, through drops', async (first, second) => {
  const { link, database, tabs, open, loseReplyOf } = await start()
  await open(tabs[first])
  expect(await outcomeOf(tabs[first], await submit(tabs[first], create('First')))).toBe('committed')
  await open(tabs[second])

  const expected = ['create First']
  for (const name of [second, first]) {
    const id = await loseReplyOf(tabs[name], create(`Lost by ${name}`))
    const { namesTry } = link.writes.at(-1)
    const later = await submit(tabs[name], create(`Queued by ${name}`))
    link.comeUp()
    // Either tab may be the one that sends. A write that named no try can only be asked about.
    expect(await outcomeOf(tabs[name], id)).toMatch(
      namesTry ? /committed|outcome_unknown/ : /outcome_unknown/,
    )
    expect(await outcomeOf(tabs[name], later)).toBe('committed')
    expected.push(`create Lost by ${name}`, `create Queued by ${name}`)
  }
  expect(database.effects()).toEqual(expected)
})
