/** What the page and the server agree on. */

export const ENDPOINT = '/api/holdpost'
export const MAX_TITLE_LENGTH = 200
export const MAX_TEXT_BYTES = 2_000_000
/** A file that is too large for one document goes in chunks, and becomes several. */
export const MAX_IMPORT_BYTES = 10_000_000

export interface Document {
  title: string
  text: string
}

export interface ListedDocument {
  id: string
  title: string
  /** The ETag. */
  revision: string
}

export interface Label {
  /** The document's id. */
  id: string
  label: string
  revision?: string
}

export interface Hit {
  id: string
  title: string
  excerpt: string
}

export interface Task {
  id: string
  query: string
  /** The final result. A task that waits or runs has none. */
  hits?: Hit[]
}

export interface Message {
  id: string
  question: string
  language: 'en' | 'zh' | 'vi'
  /** As the person had saved it when they asked. */
  document: Document
}

/** One line of an answer: more of its text or, last, the edit that it proposes. */
export interface AnswerPart {
  text?: string
  edit?: Partial<Document>
}

/** A cookie, so that a fault reaches every tab of one browser and nobody else. */
export const FAULT_COOKIE = 'workbench-fault'
export type Fault = 'none' | 'offline' | 'lose-replies' | 'fail'
