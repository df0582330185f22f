import type { Operation, RequestEdit, Review } from '../../index.js'

export type Answer = 'mine' | 'theirs' | RequestEdit

/** What the dialog asks. A review, a draft's clash and a proposal are each a choice between two versions. */
export interface Question {
  title: string
  help: string
  serverWords?: string
  developerWords?: string
  versions: Pick<Review, 'base' | 'mine' | 'theirs' | 'serverFields'>
  /** Mine is a delete, and so has no value. */
  deletes?: boolean
  /** Mine is an agent's, and is compared with the base alone. */
  isProposal?: boolean
  /** Replaces "mine" and "theirs" in a proposal's conflict, where the person did not write "mine". */
  sideNames?: Record<'mine' | 'theirs' | 'useMine' | 'useTheirs', string>
  canEdit: boolean
  /** Absent when mine cannot be sent. */
  mineLabel?: string
  theirsLabel: string
  /** The person may say that the write arrived. For a create other than an upload, they then pick its record. */
  arrival?: { operationId: string; isCreate: boolean; answer(id?: string | number): Promise<unknown> }
  /** The operation, if it may carry files. */
  withFiles?: Operation
  /** The writes that could not be sent if this one were dropped. */
  listStranded?(): Promise<Operation[]>
  /** How many writes wait for the answer. Absent where none can. */
  countWaiting?(): Promise<number>
  answer(resolution: Answer): Promise<unknown>
}

export interface ReviewQuestion extends Question {
  /** Gives the operation that takes the place of the one in review. */
  answer(resolution: Answer): Promise<{ operationId?: string }>
}
