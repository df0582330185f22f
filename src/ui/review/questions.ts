import { isMergePatch } from '../../core/json.js'
import {
  type Draft,
  type DraftState,
  diffFields,
  type Operation,
  type Outbox,
  type Review,
} from '../../index.js'
import type { Strings } from '../strings/strings.js'
import { dependantsOf, waitingBehind } from '../waiting.js'
import { withField } from './fields.js'
import type { Question, ReviewQuestion } from './question.js'
import { developerWordsOf, reviewAdvice, reviewTitle, serverWordsOf } from './words.js'

const waitsInVain = ({ cause }: Review): boolean =>
  cause === 'parent_failed' || cause === 'no_created_id' || cause === 'cycle'

/** A write that needs an id which will never come would return to review at once. */
export function canSendAgain({ lacksId }: Operation, review: Review): boolean {
  return review.reason !== 'unreadable' && !lacksId
}

function labelsOf(operation: Operation, review: Review, strings: Strings): [mine: string, theirs: string] {
  if (waitsInVain(review)) return [strings.sendAnyway, strings.discard]
  if (review.reason !== 'conflict') return [strings.sendAgain, strings.discard]
  // Without the server's revision, mine goes on its old one and can overwrite nothing.
  if (review.cause === 'no_revision') return [strings.sendAgain, strings.discard]
  if (operation.method === 'DELETE') return [strings.deleteAnyway, strings.doNotDelete]
  return [strings.keepMine, review.theirs === null ? strings.discard : strings.takeTheirs]
}

/** The person edits a whole value, but a merge patch removes a field only by naming it with `null`. */
async function withRemovals(
  outbox: Outbox,
  operationId: string,
  review: Review,
  body: unknown,
): Promise<unknown> {
  const [stored] = await outbox.list({ operationId, withBodies: true })
  if (!isMergePatch({ headers: stored?.headers ?? {} })) return body
  const removed = diffFields({ ...review, mine: body }).filter(({ mine }) => mine === undefined)
  return removed.reduce((patch, { path }) => withField(patch, path, null), body)
}

export function reviewQuestion(
  outbox: Outbox,
  operation: Operation,
  review: Review,
  strings: Strings,
): ReviewQuestion {
  const { cause, base, mine, theirs, serverFields } = review
  const { operationId, method } = operation
  const { pending, sending, needsReview } = outbox.status
  const deletes = method === 'DELETE'
  const canSend = canSendAgain(operation, review)
  const [mineLabel, theirsLabel] = labelsOf(operation, review, strings)
  const help = [
    strings.causes[cause],
    review.response?.status === 413 && strings.tooLarge,
    deletes && review.reason !== 'conflict' && strings.mineDeletes,
    ...reviewAdvice(operation, review, strings),
    !!operation.lacksId && strings.cannotSendAgain,
  ]
  return {
    title: reviewTitle(operation, review, strings),
    help: strings.sentences(help.filter((sentence) => sentence !== false)),
    serverWords: serverWordsOf(review),
    developerWords: developerWordsOf(review),
    versions: { base, mine: deletes ? undefined : mine, theirs, serverFields },
    deletes,
    canEdit: canSend && !deletes,
    mineLabel: canSend ? mineLabel : undefined,
    theirsLabel,
    arrival:
      review.reason === 'outcome_unknown'
        ? {
            operationId,
            isCreate: !!operation.creates && !operation.progress,
            answer: (id) => outbox.resolve(operationId, { arrived: true, id }),
          }
        : undefined,
    withFiles: operation.progress || (operation.size > 0 && mine === undefined) ? operation : undefined,
    listStranded: operation.creates ? async () => dependantsOf(operation, await outbox.list()) : undefined,
    countWaiting:
      pending + sending + needsReview > 1
        ? async () => waitingBehind(operation, await outbox.list()).length
        : undefined,
    async answer(choice) {
      if (typeof choice === 'string' || method !== 'PATCH') return outbox.resolve(operationId, choice)
      return outbox.resolve(operationId, {
        body: await withRemovals(outbox, operationId, review, choice.body),
      })
    },
  }
}

export function clashQuestion(draft: Draft<unknown>, state: DraftState<unknown>, strings: Strings): Question {
  const { baseValue: base, value, clashes, isFirstClashOwn } = state
  // The draft's value is whatever was typed last, which may be another tab's text.
  const [mine, theirs] = isFirstClashOwn ? [clashes[0], value] : [value, clashes[0]]
  return {
    title: strings.clashTitle,
    help: strings.clashHelp,
    versions: { base, mine, theirs },
    canEdit: true,
    mineLabel: strings.keepMine,
    theirsLabel: strings.takeTheirs,
    async answer(choice) {
      if (typeof choice !== 'string') return draft.resolveClash({ value: choice.body })
      // The other tab may have typed since this was drawn.
      const isSwapped = !!(await draft.get())?.isFirstClashOwn
      return draft.resolveClash((choice === 'mine') !== isSwapped ? 'mine' : 'theirs')
    },
  }
}
