import type { WrappedRoute } from '../../protocol/endpoint.js'
import type { Answer } from '../../server/core/answer.js'
import { DEFAULT_LIMITS as SERVER_LIMITS } from '../../server/core/options.js'
import type { PruneEvent } from '../../server/core/pruner.js'
import type { GatewayStore } from './store.js'

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>

/** Names are in lower case. */
export type HeaderMap = Record<string, string>

export interface GatewayRequest {
  method: string
  /** Path and query. */
  target: string
  headers: HeaderMap
  /** Throws if the connection ends before the body does. */
  body: Chunks
}

export interface GatewayAnswer extends Answer {
  /** Sent in place of `body`. If it throws, the connection must be cut and not ended. */
  chunks?: AsyncIterable<Uint8Array>
}

/** A whole request body, which can be read more than once. */
export interface Body {
  size: number
  chunks(): Chunks
  release(): void
}

export interface AppRequest {
  method: string
  target: string
  headers: HeaderMap
  body: Body | undefined
}

export interface AppResponse {
  status: number
  /** Without `Set-Cookie`. */
  headers: HeaderMap
  cookies: string[]
  /** Decoded. Throws if the answer is cut. */
  body: Chunks
}

/** The connection never opened, so the app cannot have seen the request. */
export class NotSent extends Error {
  override name = 'HoldpostNotSent'
}

export interface App {
  /** Sends the request once, and never again by itself. Any rejection but `NotSent` leaves it in doubt. */
  send(request: AppRequest, signal: AbortSignal): Promise<AppResponse>
  /** Whether a connection opens. */
  isUp(): Promise<boolean>
}

/** What became of one try, batch or cancel. It never holds a body, a credential or a query. */
export interface WriteEvent {
  type: 'write' | 'cancel' | 'envelope'
  method?: string | undefined
  path?: string | undefined
  user?: string | undefined
  key?: string | undefined
  try?: number | undefined
  /** The app's own status where the answer is a wrapped redirect. */
  status: number
  /** Left out where the gateway answered without a result. */
  result: string | undefined
  /** The name of the gateway's own problem. */
  problem: string | undefined
  batched?: boolean
  durationMs: number
}

export type GatewayEvent = WriteEvent | PruneEvent | { type: 'warning'; message: string; error?: unknown }

const MIB = 1024 * 1024

export const DEFAULT_LIMITS = {
  ...SERVER_LIMITS,
  /** The body of one try. */
  bodyBytes: 1024 * MIB,
  /** A stored answer, streamed or not. */
  answerBytes: 16 * MIB,
  batchMs: 10_000,
  /** For the app's whole answer, and for each silence in a stream. */
  answerMs: 60_000,
  lookUpMs: 10_000,
  /** How long a copy waits for a running try's result. */
  waitMs: 10_000,
}

export interface GatewaySettings {
  store: GatewayStore
  app: App
  /** Reads all the chunks, and rejects with whatever they throw. */
  spool(chunks: AsyncIterable<Uint8Array>): Promise<Body>
  /** Milliseconds since 1970. */
  now(): number
  /** Starts a timer and gives the function that stops it. */
  setTimer(callback: () => void, delayMs: number): () => void
  onEvent(event: GatewayEvent): void
  /** True once the process has been told to stop. It may be killed within seconds, so a batch then ends early. */
  isClosing?(): boolean
  routes: WrappedRoute[]
  endpoint: string
  /** A path on the app, or nothing for an app without accounts. */
  userUrl: string | undefined
  retentionMs: number
  limits: typeof DEFAULT_LIMITS
}
