import { readFile } from 'node:fs/promises'
import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { asked, checkAgent, startAgentRig } from './agent-scenario.js'
import { buildProgram } from './rig.js'

const source = new URL('../../examples/agent/agent.mjs', import.meta.url)

test('the agent has under 100 lines', async () => {
  expect((await readFile(source, 'utf8')).split('\n').length).toBeLessThan(100)
})

test('the agent delivers what was approved before a kill, once, and asks only what is still open', async () => {
  await checkAgent(await buildProgram(source))
})

test('the agent overwrites nothing that changed while it asked', async () => {
  const { run, save, documents } = await startAgentRig(await buildProgram(source), ['plan'])
  const agent = run()
  await until(() => asked(agent).length)
  await save(0, 'Another plan')
  agent.child.stdin.end('y\ny\n')
  expect([await agent.ended, agent.stderr]).toEqual([0, ''])
  expect(asked(agent)[1]).toMatch(/^"Plan" was not saved.* Drop it\?$/)
  expect(await documents()).toEqual([['Another plan', '"2"']])
})
