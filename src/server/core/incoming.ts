import type { BodyLimits } from './body.js'
import type { UserId } from './options.js'
import type { HeaderReader } from './request-headers.js'

/** A request as an adapter presents it, whatever the framework. */
export interface Incoming {
  method: string
  url: URL
  header: HeaderReader
  user(): UserId | Promise<UserId>
  /** Gives bytes that stand for the body: equal for two copies of a request, else different. */
  readBody(limits: BodyLimits): Promise<Uint8Array>
}
