import type { OperationRecord } from './records.js'

/** What names an operation, in a list, a receipt, an event or a hook's argument. */
export type Heading = Pick<
  OperationRecord,
  'operationId' | 'entityId' | 'method' | 'url' | 'version' | 'meta'
>

export function headingOf({ operationId, entityId, method, url, version, meta }: Heading): Heading {
  return { operationId, entityId, method, url, version, meta }
}
