import { randomInt } from 'node:crypto'
import { setTimeout as pause } from 'node:timers/promises'
import { startFaultProxy } from 'holdpost/testing'
import { expect, onTestFinished, test } from 'vitest'
import { scratch, startScript } from '../node/rig.js'
import { serve } from '../support/serve.js'
import { openTestApp } from '../support/test-app.js'
import { until } from '../support/until.js'
import { audit, KILLS, NETWORKS } from './audit.js'

const WRITERS = ['a', 'b', 'c']

/** Writes for ever, in turn to its own lane and to one that all share. A pipe takes each line at once. */
const writeForEver = (writer: string, round: number) => `
  say([])
  for (let step = 0; ; step++) {
    const [lane, text] = [step % 2 ? '${writer}' : 'shared', '${round}/${writer}/' + step]
    const write = { entityId: lane, method: 'POST', url: '/api/counters/' + lane, body: { text } }
    say([text, (await outbox.submit(write)).operationId])
    await new Promise((resolve) => setTimeout(resolve, Math.random() * 20))
  }`

test(`${KILLS} kills among ${WRITERS.length} Node processes that share a directory lose, double and reorder nothing`, async () => {
  const app = await openTestApp()
  const server = await serve(app.fetch)
  const proxy = await startFaultProxy({ target: server.url })
  onTestFinished(() => proxy.close().then(server.close).then(app.close))
  const options = { directory: await scratch(), baseUrl: proxy.url, endpoint: '/api/holdpost' }
  const everyRun = []
  const start = async (writer: string, round: number) => {
    const run = await startScript(options, writeForEver(writer, round))
    everyRun.push(run)
    return run
  }

  const running = await Promise.all(WRITERS.map((writer) => start(writer, 0)))
  for (let round = 1; round <= KILLS; round++) {
    proxy.set(NETWORKS[randomInt(NETWORKS.length)])
    // Every fifth kill may hit a process that is still opening its files.
    if (round % 5) await until(() => running.every((run) => run.stdout || run.stderr))
    await pause(randomInt(500))
    // Mostly the others must take over, and now and then nobody is left.
    const victims = round % 4 ? [randomInt(WRITERS.length)] : [...WRITERS.keys()]
    for (const ending of await Promise.all(victims.map((at) => running[at].kill())))
      expect(ending).toBe('SIGKILL')
    for (const at of victims) running[at] = await start(WRITERS[at], round)
    if (round % 10 === 0) console.log(`${round} kills`)
  }
  await Promise.all(running.map((run) => run.kill()))

  proxy.heal()
  const last = await startScript(options, '')
  expect(await last.ended).toBe(0)
  const acknowledged = new Map<string, string>(everyRun.flatMap((run) => run.said.slice(1)))
  const errors = [...everyRun, last].flatMap((run) => run.stderr || [])
  const faults = audit(acknowledged, await app.effects(), WRITERS)
  expect(acknowledged.size).toBeGreaterThan(KILLS)
  expect({ ...faults, errors }).toEqual({ lost: [], doubled: 0, outOfOrder: [], errors: [] })
})
