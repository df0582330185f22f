import { expect, test } from 'vitest'
import { apache } from './rig/apache.js'
import { shareDevices } from './rig/device.js'
import { create, stackScenarios } from './scenarios.js'

const startDevice = shareDevices()
stackScenarios(apache, startDevice)

test('the 503 of a worker that died after the commit is no reason to send a POST again', async () => {
  const device = await startDevice(apache)
  await device.afterNextCommit('crash')
  expect(await device.ending(await device.submit(create('New')))).toMatchObject({
    review: { reason: 'outcome_unknown', response: { status: 503 } },
  })
  expect(device.database.effects()).toEqual(['create New'])
})
