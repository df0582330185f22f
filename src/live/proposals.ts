import { listProposals, type Proposal } from '../agent/proposals.js'
import type { Outbox } from '../outbox/api.js'
import type { Live } from './live.js'
import { keepRows } from './same-data.js'
import { followStored } from './stored.js'

export interface ProposalsOptions {
  entityId?: string
}

/** `listProposals`, kept current. `undefined` until storage has answered. */
export function liveProposals(
  outbox: Outbox,
  options: ProposalsOptions = {},
): Live<Proposal[] | undefined, ProposalsOptions> {
  return followStored<Proposal[] | undefined, ProposalsOptions>(outbox, options, {
    names: { entityId: options.entityId },
    initial: undefined,
    keyOf: ({ entityId }) => [entityId],
    read: async (options, previous) =>
      keepRows(previous, await listProposals(outbox, options), (row) => row.proposalId),
  }).live
}
