import { approve, decline, propose } from '../../../src/agent/proposals.js'
import type { HoldpostError } from '../../../src/core/errors.js'
import type { Submission } from '../../../src/outbox/api.js'
import type { Write } from '../checks/facts.js'
import type { Proposal, ProposalsCheck } from '../checks/proposals.js'
import type { Page } from './page.js'
import { appIn } from './person.js'
import { changeOfTask } from './tasks.js'

/** One step of an agent that proposes writes and starts tasks, or of the person who answers it. */
export function actWithAgent(page: Page, check: ProposalsCheck): Promise<unknown> {
  const { random } = page.world
  const known = check.of(page.tab.account)
  const open = known.filter(({ receipt }) => !receipt)
  // A screen that is out of date offers proposals that have their answer.
  const chosen = random.pick(random.chance(0.8) ? open : known)
  if (chosen && random.chance(0.55)) return answerInTabs(page, check, chosen)
  if (random.chance(0.08)) return check.checkListing(page.tab)
  return random.chance(0.5) ? proposeAny(page, check) : submitAny(page)
}

/** A task or a plain write, which at times depends on a recent task or shares its lane. */
function anyWrite(page: Page, write: Write): Submission & { dependsOn?: string } {
  const { tab, world } = page
  const { random, scenario } = world
  const tasks = tab.account.operations.filter(({ record }) => record.task)
  const parent = random.chance(0.4) ? random.pick(tasks.slice(-2)) : undefined
  write.parent = parent?.write
  const common = { headers: write.headers, body: { title: write.id }, dependsOn: parent?.id }
  const search = page.anyOf('searches')
  // A bare cookie proves nothing for a poll, which no Holdpost route checks.
  const canPoll = scenario.signIn !== 'cookie' || scenario.server === 'key' || scenario.server === 'plain'
  if (canPoll && random.chance(0.55))
    return { ...common, entityId: search, method: 'POST', url: `/api/${search}`, task: true }
  const like = `likes/${write.id}`
  const entityId = random.chance(0.3) ? search : like
  return { ...common, entityId, method: random.pick(['POST', 'PUT']), url: `/api/${like}` }
}

async function submitAny(page: Page): Promise<unknown> {
  const write = page.world.history.newWrite(page.tab)
  const submission = anyWrite(page, write)
  const submitting = page.submitted(write, page.tab.outbox.submit(submission))
  return page.unlessPruned(submission.dependsOn ?? '', submitting)
}

/** The agent reads a record that people save too, and proposes a change of it. */
async function editOfRecord(page: Page) {
  const entityId = page.anyOf('tasks')
  const { value, revision } = await page.reader.read(entityId)
  const { updatedAt: _, ...baseValue } = value
  const body = changeOfTask(page.world.random)
  return { entityId, method: 'PATCH', url: `/api/${entityId}`, body, baseRevision: revision, baseValue }
}

async function proposeAny(page: Page, check: ProposalsCheck): Promise<void> {
  const { world, tab } = page
  const edit = world.random.chance(0.25) ? await editOfRecord(page) : undefined
  const write = world.history.newWrite(tab)
  const submission = edit ? { ...edit, headers: write.headers } : anyWrite(page, write)
  const proposal = check.proposing(write, submission.body, edit)
  world.log?.(`${tab.name} proposes w${write.id}`)
  const parentId = 'dependsOn' in submission ? submission.dependsOn : undefined
  const stored = await page.unlessPruned(parentId ?? '', propose(tab.outbox, submission))
  if (stored) check.proposed(proposal, stored.proposalId)
}

/** At times with a double click, or in other tabs at the same moment, and not always alike. */
function answerInTabs(page: Page, check: ProposalsCheck, proposal: Proposal): Promise<void> {
  const { random } = page.world
  for (const tab of page.tab.device.pages()) {
    if (tab.account !== page.tab.account || random.chance(0.6)) continue
    const other = appIn(tab).page
    tab.after(random.between(0, 12), () => other.act(answer(other, check, proposal)))
  }
  return answer(page, check, proposal)
}

async function answer({ world, tab }: Page, check: ProposalsCheck, proposal: Proposal): Promise<void> {
  const { id = '', write } = proposal
  const choice = world.random.pick(['approves', 'approves', 'edits', 'declines'])
  world.log?.(`${tab.name} ${choice} w${write.id}`)
  if (!tab.device.isOnline) world.count('proposal: answered offline')
  try {
    if (choice === 'declines') {
      proposal.isDeclineAsked = true
      await decline(tab.outbox, id)
      return check.toldDeclined(proposal)
    }
    const edit =
      choice === 'edits'
        ? { body: { ...JSON.parse(proposal.body), edit: world.history.newMark() } }
        : undefined
    proposal.approvedBodies.push(edit ? JSON.stringify(edit.body) : proposal.body)
    check.toldApproved(proposal, (await approve(tab.outbox, id, edit)).operationId)
  } catch (error) {
    const { code } = error as HoldpostError
    if (code === 'storage_full') world.count('proposal: answered on a full disk')
    if (code === 'unknown_operation' && proposal.isPruned) world.excuse('errors: pruned before the call')
    else if (code !== 'already_answered') throw error
    else if (choice === 'declines') check.toldApproved(proposal)
    else check.toldDeclined(proposal)
  }
}
