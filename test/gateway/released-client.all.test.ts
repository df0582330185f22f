import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { checkOutReleased, FORMAT_2_COMMIT } from '../format/released.js'
import { bundle } from '../support/bundle.js'
import { removeFolder } from '../support/scratch.js'
import { clientRig } from './client-rig.js'

test('the released client sees a plain server: no try, no batch, and a question for a lost reply', async () => {
  const { folder, aliases } = await checkOutReleased(['src'], FORMAT_2_COMMIT)
  onTestFinished(() => removeFolder(folder))
  const file = join(folder, 'testing.mjs')
  const source = "export { createMemoryDevice } from 'holdpost/testing'"
  await writeFile(file, await bundle({ source }, { alias: aliases, platform: 'node', format: 'esm' }))
  const { app, gateway, link, send, backlog, fates } = await clientRig(
    {},
    (await import(file)).createMemoryDevice,
  )

  expect(await fates(...(await backlog(10)))).toEqual(Array(10).fill('committed'))
  link.losesReplies = 1
  expect(await fates(await send('POST', '/api/jobs/', 'lost'))).toEqual(['outcome_unknown'])
  expect(app.writes).toHaveLength(11)
  expect(gateway.events).toEqual([])
})
