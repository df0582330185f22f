import type { RequestHandler } from 'express'

/** A demo: it believes the name in the cookie. Put your own sign-in here before you deploy. */
export const requireUser: RequestHandler = (request, response, next) => {
  const user = request.headers.cookie?.match(/(?:^|; )inspector=([a-z0-9]{1,30})(?:;|$)/)?.[1]
  if (!user) {
    response.status(401).json({ detail: 'Sign in first.' })
    return
  }
  response.locals.user = user
  next()
}
