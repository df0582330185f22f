import type { Operation, Review, ReviewCause } from '../../index.js'
import { serverWords } from '../server-words.js'
import type { Strings } from '../strings/strings.js'

/** Causes that only a developer can mend, who needs Holdpost's own explanation. */
const APP_FAULTS: ReviewCause[] = [
  'no_revision',
  'origin_not_listed',
  'no_last_write_wins',
  'no_created_id',
  'no_task_location',
  'task_unclear',
  'unusable_url',
  'app_error',
]

export function reviewTitle({ method }: Operation, { reason, cause }: Review, strings: Strings): string {
  switch (reason) {
    case 'conflict':
      return method === 'DELETE' ? strings.deleteConflictTitle : strings.conflictTitle
    case 'rejected':
      if (cause === 'task_failed') return strings.taskFailedTitle
      return cause === 'refused' || cause === 'unauthenticated' ? strings.rejectedTitle : strings.notSentTitle
    case 'outcome_unknown':
      return strings.outcomeUnknownTitle
    case 'unreadable':
      return strings.unreadableTitle
  }
}

/** What the review means for the person, and what to do about it. */
export function reviewAdvice({ method }: Operation, review: Review, strings: Strings): string[] {
  const { reason, inDoubt, theirs } = review
  switch (reason) {
    case 'conflict': {
      const certain = method === 'DELETE' ? strings.deleteConflictHelp : strings.conflictHelp
      const isCompared = theirs !== null && theirs !== undefined
      const missing = theirs === null ? strings.theirsGone : strings.theirsUnknown
      if (isCompared) return [inDoubt ? strings.conflictInDoubtHelp : certain]
      return inDoubt ? [missing, strings.conflictInDoubtHelp] : [missing]
    }
    case 'rejected':
      // Part of a task's work may stand.
      return [review.cause === 'task_failed' ? strings.outcomeUnknownHelp : strings.rejectedHelp]
    case 'outcome_unknown':
      return [strings.outcomeUnknownHelp, strings.arrivedHelp]
    case 'unreadable':
      return [strings.unreadableHelp]
  }
}

export function serverWordsOf({ cause, response }: Review): string | undefined {
  // The body of any other success is a record, and explains nothing.
  const holdsFailure = cause === 'partial' || cause === 'task_failed'
  if (!response || (response.status < 400 && !holdsFailure)) return undefined
  return serverWords(response) ?? (cause === 'refused' ? `HTTP ${response.status}` : undefined)
}

export function developerWordsOf({ cause, explanation }: Review): string | undefined {
  return APP_FAULTS.includes(cause) ? explanation : undefined
}
