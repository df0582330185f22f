import type { ProposalRecord } from '../../../src/agent/proposal-records.js'
import { listProposals } from '../../../src/agent/proposals.js'
import type { Meta, ReceiptRecord } from '../../../src/core/records.js'
import { plainRevision } from '../../../src/protocol/headers.js'
import type { Tab } from '../world/tab.js'
import type { Change } from '../world/tables.js'
import type { World } from '../world/world.js'
import type { Account, Check, Effect, Operation, Write } from './facts.js'

export interface Proposal {
  write: Write
  /** Known once it is on disk. */
  id?: string
  body: string
  /** What the agent read. */
  base?: { baseRevision?: string; baseValue: unknown }
  /** The body that each call of `approve` so far has asked for. */
  approvedBodies: string[]
  /** Somebody has called `decline`, and somebody was told that it is declined. */
  isDeclineAsked?: boolean
  isDeclineTold?: boolean
  /** Stays here when the ledger has pruned it. */
  receipt?: ReceiptRecord
  isPruned?: boolean
}

/** Whether this is the ledger's entry for a proposal's answer, which no operation stands behind. */
export function isOfProposal(receipt?: Pick<ReceiptRecord, 'operationId' | 'proposal'>): boolean {
  return !!receipt?.proposal && receipt.proposal.proposalId === receipt.operationId
}

/** Each plain value in a record, as its path and its JSON. */
function leavesOf(value: unknown, path = ''): Map<string, string | undefined> {
  if (typeof value !== 'object' || !value) return new Map([[path, JSON.stringify(value)]])
  return new Map(Object.entries(value).flatMap(([key, inner]) => [...leavesOf(inner, `${path}/${key}`)]))
}

/** The changes from `base` to `changed` that `kept` lacks. */
function lostChanges(base: unknown, changed: unknown, kept: unknown): string[] {
  const [from, to, left] = [leavesOf(base), leavesOf(changed), leavesOf(kept)]
  return [...new Set([...from.keys(), ...to.keys()])].filter(
    (path) => path !== '/updatedAt' && from.get(path) !== to.get(path) && to.get(path) !== left.get(path),
  )
}

/** 12. A proposal is open or answered, once, and only a person's approval makes it one operation. */
export class ProposalsCheck implements Check {
  readonly #proposals = new Map<Write, Proposal>()

  constructor(readonly world: World) {}

  proposing(write: Write, body: unknown, base?: Proposal['base']): Proposal {
    const proposal = { write, body: JSON.stringify(body), base, approvedBodies: [] }
    write.isProposed = true
    this.#proposals.set(write, proposal)
    return proposal
  }

  /** Those that are or were on this account's disk. */
  of(account: Account): Proposal[] {
    return [...this.#proposals.values()].filter(({ id, write }) => id && write.tab.account === account)
  }

  proposed(proposal: Proposal, proposalId: string): void {
    this.world.count('checked: acknowledged proposal')
    if (proposal.id !== proposalId) this.#fail(proposal, 'was acknowledged, but not stored')
  }

  toldApproved(proposal: Proposal, operationId?: string): void {
    const [first] = proposal.write.operations
    if (proposal.approvedBodies.length > 1) this.world.count('checked: proposal approved twice')
    if (!first || (operationId ?? first.id) !== first.id)
      this.#fail(proposal, `is said to be approved as ${operationId}, but its operation is ${first?.id}`)
  }

  toldDeclined(proposal: Proposal): void {
    proposal.isDeclineTold = true
    if (proposal.approvedBodies.length) this.world.count('checked: decline against an approval')
    if (proposal.receipt?.proposal?.answer !== 'declined')
      this.#fail(proposal, 'is said to be declined, but the disk says otherwise')
  }

  async checkListing({ account, outbox, name }: Tab): Promise<void> {
    const versionNow = () => (account.tables.peek('meta', 'meta') as Meta | undefined)?.version
    const version = versionNow()
    const shown = (await listProposals(outbox)).map(({ proposalId }) => proposalId)
    if (versionNow() !== version) return
    this.world.count('checked: listing of proposals')
    const open = this.of(account).flatMap(({ id, receipt }) => (receipt ? [] : [id]))
    if (`${shown}` !== `${open.sort()}`)
      this.world.fail('proposals', `${name} lists [${shown}], but [${open}] are open`)
  }

  committed(account: Account, changes: Change[]): void {
    for (const change of changes) this.#note(account, change)
    for (const proposal of this.of(account)) {
      const { id = '', receipt, isPruned = false, write } = proposal
      const isOpen = !!account.tables.peek('extras', ['proposal', id])
      const isAnswered = !!account.tables.peek('receipts', id)
      if (+isOpen + +isAnswered + +isPruned !== 1)
        this.#fail(proposal, `is open: ${isOpen}, in the ledger: ${isAnswered}, pruned: ${isPruned}`)
      // A review or a merge makes further operations, each in the place of the one before.
      const made = write.operations.filter(
        (operation) => !write.operations.some((other) => other.receipt?.replacedBy === operation.id),
      )
      const answer = receipt?.proposal?.answer
      const wanted = answer === 'approved' || answer === 'edited' ? [receipt?.replacedBy] : []
      if (`${made.map((operation) => operation.id)}` !== `${wanted}`)
        this.#fail(proposal, `is ${answer ?? 'open'}, and made [${made.map(({ name }) => name)}]`)
    }
  }

  stored({ write, record }: Operation): void {
    const proposal = this.#proposals.get(write)
    if (!proposal || write.operations.length > 1) return
    const body = record.payload?.body as string
    const base = proposal.base?.baseValue as object | undefined
    const resultOf = (patch: string) => ({ ...base, ...JSON.parse(patch) })
    // A merge may add the person's changes, and drops none of those that were approved.
    const isQueued = (asked: string) =>
      asked === body || (!!base && !lostChanges(base, resultOf(asked), resultOf(body)).length)
    const answers = proposal.approvedBodies
      .filter(isQueued)
      .map((asked) => (asked === proposal.body ? 'approved' : 'edited'))
    if (!answers.length) this.#fail(proposal, `is queued as ${body}, unapproved`)
    if (!answers.some((answer) => answer === record.proposal?.answer))
      this.#fail(proposal, `is queued as ${body}, and called ${record.proposal?.answer}`)
  }

  sent({ write }: Operation): void {
    const proposal = this.#proposals.get(write)
    if (!proposal) return
    this.world.count('checked: proposal sent')
    if (!proposal.approvedBodies.length) this.#fail(proposal, 'left unapproved')
    if (proposal.isDeclineTold) this.#fail(proposal, 'left after it was declined')
  }

  tookEffect({ operation, before, after }: Effect): void {
    const proposal = this.#proposals.get(operation.write)
    if (!proposal?.base?.baseRevision || operation !== operation.write.operations[0]) return
    this.world.count('checked: base of a proposal')
    if (before?.revision === plainRevision(proposal.base.baseRevision)) return
    this.world.count('proposal: merged with a later save')
    const lost = lostChanges(proposal.base.baseValue, before?.value, after?.value)
    if (lost.length) this.#fail(proposal, `overwrote ${lost}, which the agent had not seen`)
  }

  settled({ write }: Operation, receipt: ReceiptRecord): void {
    const proposal = this.#proposals.get(write)
    if (proposal && receipt.proposal?.proposalId !== proposal.id)
      this.#fail(proposal, 'is not named in the receipt of its operation')
  }

  #note(account: Account, { table, key, before, after }: Change): void {
    if (table === 'extras' && after?.key[0] === 'proposal') {
      const { proposalId, frozen } = after.value as ProposalRecord
      for (const proposal of this.#proposals.values())
        if (proposal.write.headers.accept === frozen.headers.accept) proposal.id = proposalId
    }
    if (table !== 'receipts') return
    const proposal = this.of(account).find(({ id }) => id === key)
    if (!proposal) return
    if (!after) proposal.isPruned ||= !!before
    if (!after || after.position === proposal.receipt?.position) return
    const answer = after.proposal?.answer
    this.world.count(`proposal: ${answer}`)
    if (proposal.receipt) this.#fail(proposal, 'was answered twice')
    if (answer === 'declined' && !proposal.isDeclineAsked) this.#fail(proposal, 'was declined by nobody')
    proposal.receipt = after
  }

  #fail({ write }: Proposal, message: string): void {
    this.world.fail('proposals', `The proposal w${write.id} ${message}`)
  }
}
