import './jsx.js'

export { type UseDraftResult, useDraft } from './use-draft.js'
export { useDrafts } from './use-drafts.js'
export { useEntity } from './use-entity.js'
export { useList } from './use-list.js'
export { useOperations, useReceipts } from './use-operations.js'
export { useStatus } from './use-status.js'
