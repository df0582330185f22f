import type { Outbox } from './outbox/api.js'
import type { OutboxOptions } from './outbox/options.js'
import { openOutbox } from './outbox/outbox.js'

// The browser's ports come last in a bundle, where they gzip better.

import { browserPorts } from './browser/ports.js'

export { diffFields, type FieldDifference } from './core/diff.js'
export { type ErrorCode, HoldpostError } from './core/errors.js'
export type {
  ConflictPolicy,
  Dialect,
  DraftState,
  FailureCause,
  Operation,
  Outcome,
  ParsedReply,
  ProposalAnswer,
  ReadInfo,
  Receipt,
  Reply,
  Review,
  ReviewCause,
  ReviewReason,
  Status,
  StreamState,
  SyncState,
  TaskState,
  View,
  WaitingFor,
} from './core/types.js'
export type {
  Change,
  Draft,
  DraftRequest,
  ListOptions,
  Outbox,
  Resolution,
  Submission,
} from './outbox/api.js'
export type { LoadContext } from './outbox/guard/reading.js'
export type {
  Capability,
  Classification,
  Coverage,
  OutboxEvent,
  OutboxOptions,
  OutgoingOperation,
  RequestEdit,
  SentOperation,
  WhenQueued,
  WriteOptions,
} from './outbox/options.js'
export { exportQueue } from './outbox/queue/export.js'
export { type ViewListOptions, viewList } from './reads/list-view.js'
export { defineMutation, type MutationDefinition, type MutationOptions } from './reads/mutations.js'
export {
  type EntityRead,
  type ListRead,
  type ReadEntityOptions,
  type ReadListOptions,
  readEntity,
  readList,
} from './reads/reads.js'
export type { Row } from './reads/rows.js'

/**
 * Opens the outbox of this name and user, and starts to deliver what it holds.
 *
 * @example
 * const outbox = createOutbox({ name: 'notes', user: null })
 * await outbox.submit({ entityId: 'note/7', method: 'PUT', url: '/api/notes/7', body: note })
 */
export function createOutbox(options: OutboxOptions): Outbox {
  return openOutbox(options, browserPorts(options?.name))
}
