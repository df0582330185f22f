import { approve, decline, listProposals, propose } from 'holdpost/agent'
import { expect, test } from 'vitest'
import { extensionOf } from '../../src/outbox/extension.js'
import { note, restRig, reviewOf } from '../outbox/rig.js'

const meta = { by: 'assistant' }
const base = { title: 'Old', text: 'kept' }

async function proposed() {
  const rig = await restRig()
  rig.seed('/notes/1', base)
  const write = note({ title: 'New' }, { method: 'PATCH', meta, baseRevision: '"1"', baseValue: base })
  return { ...rig, ...(await propose(rig.outbox, write)) }
}

test('a proposal survives a reload, shows what would change, and is not sent, viewed or in the way', async () => {
  const { outbox, device, proposalId, writes } = await proposed()
  await outbox.close()
  const reloaded = device.open()
  expect(await listProposals(reloaded)).toMatchObject([
    { proposalId, meta, baseValue: base, result: { title: 'New', text: 'kept' } },
  ])
  expect(await listProposals(reloaded, { entityId: 'note/2' })).toEqual([])
  expect(await reloaded.view('note/1', base)).toMatchObject({ value: base, state: 'committed' })
  await reloaded.settled((await reloaded.submit(note({ title: 'Own' }))).operationId)
  expect(writes().map(({ method }) => method)).toEqual(['PUT'])
})

test.each([
  [undefined, 'approved', '{"title":"New"}'],
  [{ body: { title: 'Edited' } }, 'edited', '{"title":"Edited"}'],
])('approving with %j, offline and in two tabs at once, gives one operation', async (edit, answer, body) => {
  const { outbox, device, proposalId, writes } = await proposed()
  device.setOnline(false)
  const [first, second] = await Promise.all(
    [outbox, device.open()].map((tab) => approve(tab, proposalId, edit)),
  )
  device.setOnline(true)
  expect(await outbox.settled(first.operationId)).toMatchObject({
    outcome: 'committed',
    meta,
    proposal: { proposalId, answer },
  })
  expect([second, await approve(outbox, proposalId), await listProposals(outbox)]).toEqual([first, first, []])
  expect(writes()).toMatchObject([{ body, headers: { 'if-match': '"1"' } }])
  expect(await outbox.receipt(proposalId)).toMatchObject({
    value: { title: 'New' },
    replacedBy: first.operationId,
  })
  await expect(decline(outbox, proposalId)).rejects.toMatchObject({ code: 'already_answered' })
})

test('a declined one is in the ledger, and can no longer be approved', async () => {
  const { outbox, proposalId, writes } = await proposed()
  await decline(outbox, proposalId)
  await decline(outbox, proposalId)
  await expect(approve(outbox, proposalId)).rejects.toMatchObject({ code: 'already_answered' })
  await outbox.flush()
  expect([writes(), await outbox.receipts()]).toMatchObject([
    [],
    [{ outcome: 'discarded', meta, proposal: { answer: 'declined' } }],
  ])
})

test('it does not overwrite what the person saved after it was made', async () => {
  const { outbox, proposalId, stored } = await proposed()
  await outbox.submit(note({ title: 'Own' }, { baseRevision: '"1"' }))
  await approve(outbox, proposalId)
  expect([(await reviewOf(outbox)).review.reason, stored('/notes/1')]).toEqual(['conflict', { title: 'Own' }])
})

test.each([
  [(outbox) => approve(outbox, 'nothing'), 'No proposal'],
  [(outbox, id) => approve(outbox, id, { value: 1 }), "no option 'value'"],
  [(outbox, id) => approve(outbox, id, { body: new Map() }), 'body is Map'],
  [(outbox) => propose(outbox, note({}, { method: 'GET' })), 'method'],
])('mistake %# is named, and the proposal stays', async (mistake, words) => {
  const { outbox, proposalId } = await proposed()
  await expect(mistake(outbox, proposalId)).rejects.toThrow(words)
  expect(await listProposals(outbox)).toHaveLength(1)
})

test('proposals with one key are one, in two tabs, after the answer and after the ledger has forgotten it', async () => {
  const { outbox, device } = await restRig()
  const suggest = (tab, key) => propose(tab, note({ title: 'New' }), { key })
  const [first, second] = await Promise.all([outbox, device.open()].map((tab) => suggest(tab, 'message/7')))
  expect([second, await listProposals(outbox)]).toMatchObject([first, [first]])
  await decline(outbox, first.proposalId)
  await device.clock.advance(40 * 24 * 3_600_000)
  expect(await outbox.receipts()).toEqual([])
  expect([await suggest(outbox, 'message/7'), await listProposals(outbox)]).toEqual([first, []])
  const other = await suggest(outbox, 'message/8')
  expect(await listProposals(outbox)).toMatchObject([other])
  await expect(suggest(outbox, 8)).rejects.toThrow('key must be a string')
})

const DAY = 86_400_000

test('a key keeps its proposal’s answer when the receipt has been pruned', async () => {
  const { outbox, device, writes } = await restRig()
  const suggest = async (key) => (await propose(outbox, note({ key }), { key })).proposalId
  const approved = await approve(outbox, await suggest('yes'))
  await outbox.settled(approved.operationId)
  await decline(outbox, await suggest('no'))
  await device.clock.advance(40 * DAY)
  expect(await outbox.receipts()).toEqual([])
  expect(await approve(outbox, await suggest('yes'))).toEqual(approved)
  await expect(approve(outbox, await suggest('no'))).rejects.toMatchObject({ code: 'already_answered' })
  await outbox.flush()
  expect(writes()).toHaveLength(1)
})

test('keys go a year after their answer, and never while the proposal is open', async () => {
  const { outbox, device } = await restRig()
  const suggest = async (key) => (await propose(outbox, note({ key }), { key })).proposalId
  const open = []
  for (let n = 0; n < 25; n++) open.push(await suggest(`open/${n}`))
  for (let n = 0; n < 30; n++) await decline(outbox, await suggest(`declined/${n}`))
  await device.clock.advance(366 * DAY)
  for (let n = 0; n < 4; n++) expect(await suggest(`open/${n}`)).toBe(open[n])
  expect(await extensionOf(outbox).read((tx) => tx.extras.under(['proposal-key']))).toHaveLength(25)
  await approve(outbox, await suggest('declined/0'))
})
