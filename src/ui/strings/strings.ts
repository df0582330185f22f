import type { FailureCause, ReviewCause, WaitingFor } from '../../index.js'

/** Every word that the elements show. */
export interface Strings {
  /** A BCP 47 tag, for screen readers and for times and numbers. */
  locale: string
  /** Joins sentences into a paragraph. */
  sentences(sentences: string[]): string

  loading: string
  allCommitted: string
  offline: string
  paused: string
  needsSignIn: string
  /** Shown while `status.problem` is set. */
  blocked: string
  waitingCount(count: string): string
  sendingCount(count: string): string
  reviewCount(count: string): string
  stuckCount(count: string): string
  since(time: string): string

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
  uploaded(sent: string, total: string): string
  /** `when` is relative, as in "in 5 seconds". */
  nextRetry(when: string): string
  failedAttempts(count: string): string
  oldest(time: string): string
  problemHelp: string
  stuckHelp: string
  mayHaveArrived: string
  /** Why an operation waits. */
  waits: Record<WaitingFor['cause'], string>
  /** Why an operation's last attempt failed. */
  failures: Record<FailureCause, string>

  cancelTitle: string
  cancelHelp: string
  cancelSentHelp: string
  cancelDependants: string
  cancelLater: string
  cancelCreates: string
  cancelBound: string
  cancelAll(count: string): string
  cancelOnlyThis: string
  cancelConfirm: string
  cancelKeep: string
  andMore(count: string): string
  cancelDone: string
  cancelTooLate: string
  cancelUnknown: string
  sendAlike: string
  sendAlikeTitle(count: string): string
  sendAlikeSafe: string
  sendAlikeInDoubt: string
  sentAgain(count: string): string
  failure(message: string): string

  untitled: string
  /** Stands in for a local id. */
  newItem: string
  saveFile: string
  /** Shown for a 413, which a proxy gives with no words. */
  tooLarge: string
  waiting: string
  sending: string
  cancelling: string
  stuck: string
  needsReview: string
  committed: string
  superseded: string
  rejected: string
  cancelled: string
  replaced: string
  discarded: string
  approved: string
  declined: string

  /** Why a person is asked. The help for the review's reason follows it. */
  causes: Record<ReviewCause, string>
  conflictTitle: string
  conflictHelp: string
  conflictInDoubtHelp: string
  deleteConflictTitle: string
  deleteConflictHelp: string
  rejectedTitle: string
  /** The title of a rejection that is Holdpost's, not the server's. */
  notSentTitle: string
  taskFailedTitle: string
  rejectedHelp: string
  outcomeUnknownTitle: string
  outcomeUnknownHelp: string
  unreadableTitle: string
  unreadableHelp: string
  clashTitle: string
  clashHelp: string
  cannotSendAgain: string
  serverSaid: string
  forSupport: string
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
  keepBoth: string
  keepBothHelp: string
  discardCreates: string
  discardAnyway: string
  keepMine: string
  takeTheirs: string
  sendAgain: string
  sendAnyway: string
  deleteAnyway: string
  doNotDelete: string
  discard: string
  edit: string
  useEdited: string
  useMine: string
  useTheirs: string
  back: string
  later: string
  waitingForAnswer(count: string): string
  invalidJson: string

  /** Shown in the ledger for a commit that is the person's word. */
  saidArrived: string
  arrived: string
  arrivedHelp: string
  whichRecord: string
  looking: string
  recordsFound(count: string): string
  noRecordFound: string
  lookFailed: string
  lookAgain: string
  thisOne: string
  arrivedUnlisted: string
  arrivedUnlistedHelp: string

  proposals: string
  emptyProposals: string
  proposed: string
  proposedBy(name: string): string
  proposalHelp: string
  proposalDeletes: string
  proposalFile(bytes: string): string
  proposalRequest: string
  proposalOutdated: string
  proposalRecordDeleted: string
  overlapTitle: string
  overlapHelp: string
  yours: string
  onServer: string
  useProposed: string
  keepYours: string
  keepOnServer: string
  approve: string
  approveEdited: string
  decline: string
}
