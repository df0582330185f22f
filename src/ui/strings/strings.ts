/** Every word that the elements show. */
export interface Strings {
  /** A BCP 47 tag, for screen readers and for times and numbers. */
  locale: string

  loading: string
  allCommitted: string
  offline: string
  paused: string
  needsSignIn: string
  blocked: string
  waitingCount(count: string): string
  sendingCount(count: string): string
  reviewCount(count: string): string

  outbox: string
  queue: string
  ledger: string
  emptyQueue: string
  emptyLedger: string
  retryNow: string
  exportJson: string
  cancel: string
  review: string
  previousPage: string
  nextPage: string
  showMore: string
  progress(done: string, total: string): string
  /** `when` is relative, as in "in 5 seconds". */
  nextRetry(when: string): string
  failedAttempts(count: string): string
  waitsForAnother: string
  cancelDone: string
  cancelTooLate: string
  cancelUnknown: string
  failure(message: string): string

  waiting: string
  sending: string
  cancelling: string
  needsReview: string
  committed: string
  superseded: string
  rejected: string
  cancelled: string
  replaced: string
  discarded: string

  conflictTitle: string
  conflictHelp: string
  rejectedTitle: string
  rejectedHelp: string
  outcomeUnknownTitle: string
  outcomeUnknownHelp: string
  unreadableTitle: string
  unreadableHelp: string
  clashTitle: string
  clashHelp: string
  mineDeletes: string
  theirsGone: string
  theirsUnknown: string
  noDifference: string
  base: string
  mine: string
  theirs: string
  /** Names a value that has no fields. */
  content: string
  absent: string
  empty: string
  changedByMine: string
  changedByTheirs: string
  changedByBoth: string
  keepMine: string
  takeTheirs: string
  sendAgain: string
  discard: string
  edit: string
  useEdited: string
  useMine: string
  useTheirs: string
  back: string
  later: string
  invalidJson: string
}
