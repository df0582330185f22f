import type { Draft, Operation, Outbox, Resolution, Review } from '../../index.js'
import type { Strings } from '../strings/strings.js'

/** What the dialog asks. A review and a clash between tabs are both a choice between two versions. */
export interface Question {
  title: string
  help: string
  /** The server's words. */
  explanation?: string
  versions: Pick<Review, 'base' | 'mine' | 'theirs'>
  /** Absent when mine cannot be sent. */
  mineLabel?: string
  theirsLabel: string
  answer(resolution: Resolution): Promise<unknown>
}

const REASON_WORDS = {
  conflict: 'conflict',
  rejected: 'rejected',
  outcome_unknown: 'outcomeUnknown',
  unreadable: 'unreadable',
} as const

/** A Holdpost server's stock words for a conflict add nothing to the title, and are not translated. */
function isStockConflict({ response }: Review): boolean {
  return typeof response?.body === 'string' && response.body.includes('"urn:holdpost:problem:conflict"')
}

export function reviewTitle({ reason }: Review, strings: Strings): string {
  return strings[`${REASON_WORDS[reason]}Title`]
}

export function reviewQuestion(
  outbox: Outbox,
  { operationId, method }: Operation,
  review: Review,
  strings: Strings,
): Question {
  const { reason, explanation, base, mine, theirs } = review
  const isConflict = reason === 'conflict'
  const help = [
    strings[`${REASON_WORDS[reason]}Help`],
    method === 'DELETE' && strings.mineDeletes,
    isConflict && theirs === null && strings.theirsGone,
    isConflict && theirs === undefined && strings.theirsUnknown,
  ]
  return {
    title: reviewTitle(review, strings),
    help: help.filter(Boolean).join(' '),
    explanation: isStockConflict(review) ? undefined : explanation,
    versions: { base, mine, theirs },
    mineLabel: reason === 'unreadable' ? undefined : isConflict ? strings.keepMine : strings.sendAgain,
    theirsLabel: isConflict ? strings.takeTheirs : strings.discard,
    answer: (resolution) => outbox.resolve(operationId, resolution),
  }
}

export function clashQuestion(
  draft: Draft<unknown>,
  versions: Question['versions'],
  strings: Strings,
): Question {
  return {
    title: strings.clashTitle,
    help: strings.clashHelp,
    versions,
    mineLabel: strings.keepMine,
    theirsLabel: strings.takeTheirs,
    answer: (choice) => draft.resolveClash(typeof choice === 'string' ? choice : { value: choice.body }),
  }
}
