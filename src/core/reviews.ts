import type { Attempt } from './records.js'
import type { Review, ReviewCause, ReviewReason } from './types.js'

/** Holdpost's own words. The other causes come with the server's, or with words that name a URL or a hook. */
const EXPLANATIONS: Partial<Record<ReviewCause, string>> = {
  changed: 'It was changed on the server meanwhile.',
  no_revision:
    'The server shows no ETag, so it cannot be overwritten safely. Across origins, list ETag in Access-Control-Expose-Headers.',
  origin_not_listed: 'It needs credentials, and its origin is not in the origins option.',
  no_last_write_wins: 'This route does not offer last write wins.',
  no_created_id:
    'No id is known for the record that this change uses. If a reply had it, see the idOf option.',
  cycle: 'It waits for a change that waits for it.',
  expired: 'It was not sent before it expired.',
  no_task_location:
    'The server gave no Location for the task. Across origins, list Location in Access-Control-Expose-Headers.',
  task_unclear: "The task's answer is unclear. Read it with the taskState option.",
  no_reply: 'No reply came.',
  server_error: 'The server failed, perhaps after it had made the change.',
  redirect: 'A redirect answered, such as one to a sign-in page.',
  page: 'A web page answered, such as a sign-in page.',
  partial: 'The server reported a success that holds a failure.',
  refused_in_doubt: 'A later copy was refused, but an earlier one got no clear answer.',
  forgotten: 'The server no longer remembers it.',
  cancel_unconfirmed: 'It may have been sent before the cancel, and this server cannot tell.',
  damaged: 'The stored change is damaged and cannot be sent.',
}

export function explanationOf(cause: ReviewCause): string {
  return EXPLANATIONS[cause] ?? 'The server refused it.'
}

export function reviewFor(reason: ReviewReason, cause: ReviewCause, words = explanationOf(cause)): Review {
  const inDoubt = reason === 'outcome_unknown'
  const explanation = inDoubt ? `It is not known whether this took effect. ${words}` : words
  return { reason, cause, explanation, inDoubt }
}

/** Holdpost itself will not send it. After a lost reply, that cannot mean that nothing happened. */
export function heldBack({ inDoubt }: Attempt, cause: ReviewCause, words?: string): Review {
  return reviewFor(inDoubt ? 'outcome_unknown' : 'rejected', cause, words)
}

export const UNREADABLE = reviewFor('unreadable', 'damaged')
export const CANCEL_UNCONFIRMED = reviewFor('outcome_unknown', 'cancel_unconfirmed')

/** The server's final word, or Holdpost's before any attempt, that the operation had no effect. */
export function isRefusal({ reason, inDoubt }: Review): boolean {
  return reason !== 'unreadable' && !inDoubt
}
