import { approve, decline, type Proposal } from '../../agent/index.js'
import { field, isObject } from '../../core/json.js'
import { diffFields } from '../../index.js'
import type { Context } from '../context.js'
import { formatCount, formatTime } from '../format.js'
import { withField } from '../review/fields.js'
import type { Question } from '../review/question.js'

/** The person edits the result. A patch stays a patch, so that it sets no field that nobody chose. */
function bodyFor({ method, value, result }: Proposal, edited: unknown): unknown {
  if (method !== 'PATCH' || !isObject(value)) return edited
  const changes = diffFields({ base: result, mine: edited })
  return changes.reduce<unknown>((patch, { path, mine }) => withField(patch, path, mine ?? null), value)
}

/** `onAnswered` gets the operation that an approval made. */
export function proposalQuestion(
  { outbox, strings }: Context,
  proposal: Proposal,
  onAnswered: (proposal: Proposal, operationId?: string) => void,
): Question {
  const { proposalId, method, meta, baseValue, result, size } = proposal
  const by = field(meta, 'by')
  const time = formatTime(proposal.proposedAt, strings)
  const deletes = method === 'DELETE'
  const help = [
    deletes && strings.proposalDeletes,
    result === undefined && size > 0 && strings.proposalFile(formatCount(size, strings)),
    proposal.outdated && (proposal.recordDeleted ? strings.proposalRecordDeleted : strings.proposalOutdated),
    strings.proposalHelp,
  ]
  return {
    title: `${typeof by === 'string' && by ? strings.proposedBy(by) : strings.proposed} · ${time}`,
    help: strings.sentences(help.filter((sentence) => sentence !== false)),
    versions: { base: baseValue, mine: deletes ? undefined : result },
    deletes,
    isProposal: true,
    canEdit: !deletes && result !== undefined,
    mineLabel: strings.approve,
    theirsLabel: strings.decline,
    async answer(choice) {
      if (choice === 'theirs') return decline(outbox, proposalId).then(() => onAnswered(proposal))
      const edit = choice === 'mine' ? undefined : { body: bodyFor(proposal, choice.body) }
      onAnswered(proposal, (await approve(outbox, proposalId, edit)).operationId)
    },
  }
}
