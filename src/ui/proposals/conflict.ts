import { answerOverlap } from '../../agent/proposal-approval.js'
import type { Operation, Outbox, Review } from '../../index.js'
import type { Question, ReviewQuestion } from '../review/question.js'
import type { Strings } from '../strings/strings.js'

/** A review's question in the words for an approved proposal, whose "mine" the person did not write. */
export function asProposalConflict(
  outbox: Outbox,
  { operationId }: Operation,
  review: Review,
  question: ReviewQuestion,
  strings: Strings,
): Question {
  const isFromServer = !!review.response
  const [theirs, useTheirs] = isFromServer
    ? [strings.onServer, strings.keepOnServer]
    : [strings.yours, strings.keepYours]
  const renamed = {
    ...question,
    sideNames: { mine: strings.proposed, theirs, useMine: strings.useProposed, useTheirs },
    mineLabel: question.mineLabel && (question.deletes ? strings.deleteAnyway : strings.useProposed),
    theirsLabel: review.theirs === null ? strings.decline : useTheirs,
  }
  if (isFromServer) return { ...renamed, title: strings.conflictTitle }
  const help = [
    review.theirs === null && strings.proposalRecordDeleted,
    question.deletes && strings.proposalDeletes,
    strings.overlapHelp,
  ]
  return {
    ...renamed,
    title: strings.overlapTitle,
    help: strings.sentences(help.filter((sentence) => typeof sentence === 'string')),
    answer: (choice) => answerOverlap(outbox, operationId, review, choice, () => question.answer(choice)),
  }
}
