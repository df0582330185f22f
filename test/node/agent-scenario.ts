import { join } from 'node:path'
import { expect, onTestFinished } from 'vitest'
import { createApp } from '../../examples/workbench/server/app.js'
import { openSqlite } from '../../examples/workbench/server/sqlite.js'
import { serve } from '../support/serve.js'
import { until } from '../support/until.js'
import { scratch, watch } from './rig.js'

/** The workbench's API with these titles, and a way to run the example's `program` against it. */
export async function startAgentRig(program: string, titles: string[]) {
  const folder = await scratch()
  const database = openSqlite(join(folder, 'workbench.db'))
  const app = createApp(database)
  const link = { isUp: true }
  const server = await serve((request, { outgoing }) => {
    if (link.isUp) return app.fetch(request)
    outgoing.destroy()
    return new Response()
  })
  onTestFinished(() => server.close().then(() => database.close()))
  const headers = { authorization: 'Bearer ann', 'content-type': 'application/json' }
  const save = (id: number, title: string) =>
    app.request(`/api/documents/${id}`, {
      method: 'PUT',
      headers,
      body: JSON.stringify({ title, text: 'Text' }),
    })
  for (const [id, title] of titles.entries()) await save(id, title)
  return {
    link,
    save,
    documents: async () =>
      (await (await app.request('/api/documents', { headers })).json()).map(({ title, revision }) => [
        title,
        revision,
      ]),
    run: (node = process.execPath, path = program) =>
      watch(node, [path, 'ann', server.url, join(folder, 'agent')]),
  }
}

export const asked = (agent: { stdout: string }) => agent.stdout.match(/^.*(?= \[y\/n\]$)/gm) ?? []

/** A person answers two of three questions offline, the agent is killed, and `next` runs it again. */
export async function checkAgent(program: string, next: [node?: string, program?: string] = []) {
  const { link, run, documents } = await startAgentRig(program, [
    'shopping   list',
    'Tidy',
    'e e cummings',
    'ảnh',
  ])
  const first = run()
  await until(() => asked(first).length || first.stderr)
  link.isUp = false
  first.child.stdin.write('maybe\ny\r\nNo\n')
  await until(() => asked(first).length === 4 || first.stderr)
  expect([await first.kill(), first.stderr]).toEqual(['SIGKILL', ''])
  expect(asked(first)[0]).toBe('Rename "shopping   list" to "Shopping list"?')
  expect((await documents())[0]).toEqual(['shopping   list', '"1"'])

  const second = run(...next)
  second.child.stdin.end('y\n')
  await until(() => second.stdout.includes('Waiting for the server, with 2 approved') || second.stderr)
  link.isUp = true
  expect([await second.ended, second.stderr]).toEqual([0, ''])
  expect(asked(second)).toEqual(['Rename "ảnh" to "Ảnh"?'])
  expect(second.stdout).toContain('committed: "Shopping list"')
  expect(await documents()).toEqual([
    ['Shopping list', '"2"'],
    ['Tidy', '"1"'],
    ['e e cummings', '"1"'],
    ['Ảnh', '"2"'],
  ])

  const third = run()
  third.child.stdin.end()
  expect([await third.ended, third.stdout, third.stderr]).toEqual([0, '', ''])
}
