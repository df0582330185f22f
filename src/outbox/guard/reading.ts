import { answerOf } from '../../core/answer.js'
import { explain } from '../../core/replies.js'
import type { Reply } from '../../core/types.js'
import { originOf } from '../../core/urls.js'
import type { Notifier } from '../events/notifier.js'
import type { Awaitable } from '../options.js'
import type { HttpRequest, TransportReply } from '../ports.js'
import { withDeadline } from './deadline.js'
import { authorise, exchange, type Network, NoReply } from './exchange.js'
import type { Guard } from './guard.js'
import { NotTheApp, sendToApp } from './missing.js'
import type { Prober } from './prober.js'
import type { Routes } from './routes.js'

export interface ReadingParts extends Network {
  guard: Guard
  prober: Prober
  routes: Routes
  notifier: Pick<Notifier, 'report'>
  signal: AbortSignal
}

/** What an app's own `load` needs to read as the outbox's user. */
export interface LoadContext {
  headers: Record<string, string>
  signal: AbortSignal
}

/** GETs a URL with the user's credentials, past every cache, and only with proof of who is signed in. */
export async function getAsUser(
  parts: ReadingParts,
  url: string,
  extra?: Partial<HttpRequest>,
): Promise<TransportReply> {
  const { settings, routes, guard, session, notifier, signal } = parts
  const { user, currentUser, timeoutMs } = settings
  // Only the manifest can say whether the server checks the user here.
  const needsManifest = user && !currentUser && !routes.manifest && routes.lacksManifest(url)
  if (needsManifest && !(await guard.ping(originOf(url)))) {
    if (!signal.aborted) guard.sawRead(url, undefined)
    throw new NoReply('The server did not answer')
  }
  const proof = routes.checksUser(url) ? 'server' : 'client'
  try {
    const request = { method: 'GET', url, headers: { accept: 'application/json' }, ...extra }
    const send = (): Promise<Reply> => exchange(parts, request, { signal, timeoutMs, proof })
    // A 403 ends a kept read, so only the `probe` URL can vouch that it is about the record and not the session.
    const reply = await sendToApp(parts.prober, url, send, (refusal) => {
      if (answerOf(refusal, request) !== 'forbidden') return
      const probe = parts.prober.probeAt(url)
      if (!probe) throw new NotTheApp(refusal)
      return probe
    })
    guard.sawRead(url, reply)
    if (answerOf(reply, request) === 'wrong_user') {
      notifier.report('user', explain(reply))
      session.refuse()
    }
    return reply
  } catch (error) {
    if (error instanceof NoReply && !signal.aborted) guard.sawRead(url, undefined)
    throw error
  }
}

export async function loadAsUser<Result>(
  parts: ReadingParts,
  load: (context: LoadContext) => Awaitable<Result>,
): Promise<Result> {
  const { settings, ports, signal } = parts
  const headers = await authorise(parts, settings.endpoint ?? `${settings.pageOrigin}/`, {
    signal,
    proof: 'client',
  })
  return withDeadline({ clock: ports.clock, timeoutMs: settings.timeoutMs, signal }, (signal) =>
    load({ headers, signal }),
  )
}
