import type { HttpBindings } from '@hono/node-server'
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response'
import type { MiddlewareHandler } from 'hono'
import { getCookie } from 'hono/cookie'
import { FAULT_COOKIE } from '../shared.js'
import { problem } from './input.js'

/** The demo's faults. Each request names its own in a cookie, so no device can disturb another. */
export const injectFaults: MiddlewareHandler<{ Bindings: HttpBindings }> = async (c, next) => {
  const fault = getCookie(c, FAULT_COOKIE)
  const isWrite = c.req.method !== 'GET' && c.req.method !== 'HEAD'
  const { outgoing } = c.env

  if (fault === 'offline') {
    outgoing.destroy()
    return RESPONSE_ALREADY_SENT
  }
  if (fault === 'fail' && isWrite) return problem(503, 'The fault controls ask for this.')
  await next()
  if (fault === 'lose-replies' && isWrite) {
    // The headers go out first: a browser quietly resends a request that got no byte in reply.
    const kept = [...c.res.headers].filter(([name]) => name === 'location' || name === 'content-type')
    outgoing
      .writeHead(200, { ...Object.fromEntries(kept), 'Content-Length': 2 })
      .write('{', () => outgoing.destroy())
    c.res = undefined
    c.res = RESPONSE_ALREADY_SENT
  }
  return undefined
}
