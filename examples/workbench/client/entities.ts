/** An entity's id is its kind's prefix and its own id. Each entity is a lane of its own. */
export const DOCUMENT = 'document/'
export const LABEL = 'label/'
export const TASK = 'task/'
export const CHAT = 'chat/'
/** The draft of a chat's next message. */
export const QUESTION = 'question/'
export const IMPORT = 'import/'

export const documentUrl = (id: string): string => `/api/documents/${encodeURIComponent(id)}`
export const labelUrl = (id: string): string => `/api/labels/${encodeURIComponent(id)}`
