import { join } from 'node:path'
import { beforeAll, describe, test } from 'vitest'
import { NodeHost } from '../../../src/node/host/host.js'
import { MemoryTabs } from '../../../src/testing/memory/tabs.js'
import { scratch } from '../../node/rig.js'
import { engines, type Tab } from '../../support/browser.js'
import { buildSite, serveSite } from '../../support/serve.js'
import { contract, runCase } from './contract.js'

declare function runContractCase(name: string): Promise<void>

const cases = Object.keys(contract)

test.each(cases)('the memory host %s', (name) => {
  const tabs = new MemoryTabs()
  return runCase(name, (name) => tabs.hostFor(name))
})

describe.each([
  ['a short path', 'd'],
  ['a path too long for a socket', 'sâu '.repeat(40)],
])('the Node host, in %s,', (_, path) => {
  test.each(cases)('%s', async (name) => {
    const directory = join(await scratch(), path)
    await runCase(name, (name) => new NodeHost(directory, name))
  })
})

describe.each(Object.entries(engines))('the browser host in %s', (_, launch) => {
  let tab: Tab

  beforeAll(async () => {
    const server = await serveSite(await buildSite(new URL('page.ts', import.meta.url)))
    const browser = await launch()
    tab = await browser.open(server.url)
    return () => Promise.all([browser.close(), server.close()])
  })

  test.each(cases)('%s', (name) => tab.evaluate((name) => runContractCase(name), name))
})
