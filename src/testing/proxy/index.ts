import { once, setMaxListeners } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Duplex } from 'node:stream'
import { answer, type Result } from './answer.js'
import { checkFaults, type Faults, isWrite } from './faults.js'
import { parseTarget, tunnel } from './upstream.js'

export type { Faults }

/** A request and what became of it. */
export interface Exchange extends Result {
  method: string
  /** Path and query. */
  url: string
}

export interface FaultProxyOptions {
  /** The origin of your server. */
  target: string | URL
  /** A free one by default. */
  port?: number
  /** Faults touch only paths that start with this, so that the page itself still loads. */
  only?: string
  onExchange?: (exchange: Exchange) => void
}

export interface FaultProxy {
  /** The origin to use in place of the target's. */
  readonly url: string
  readonly faults: Readonly<Faults>
  /** Replaces the faults, for requests that arrive from now on. */
  set(faults: Faults): void
  heal(): void
  close(): Promise<void>
}

/** The proxy hides `Host` from the target, so it must itself refuse a foreign name that points here. */
function namesLoopback(request: IncomingMessage): boolean {
  return /^(127\.0\.0\.1|([\w-]+\.)*localhost)(:\d+)?$/i.test(request.headers.host ?? '')
}

/** Starts a proxy on 127.0.0.1 that passes everything to `target` until it is given faults. */
export async function startFaultProxy(options: FaultProxyOptions): Promise<FaultProxy> {
  const { port = 0, only = '/', onExchange } = options
  const target = parseTarget(options.target)
  if (!only.startsWith('/')) throw new TypeError(`"only" must be a path such as /api/, not "${only}".`)
  const closing = new AbortController()
  setMaxListeners(0, closing.signal)
  const tunnels = new Set<Duplex>()
  let faults: Faults = {}

  function takeFaults(request: IncomingMessage): Faults {
    if (!request.url?.startsWith(only)) return {}
    const taken = faults
    if (taken.times && isWrite(request.method)) {
      faults = taken.times > 1 ? { ...taken, times: taken.times - 1 } : {}
    }
    return taken
  }

  const server = createServer(async (request, response) => {
    const { method = 'GET', url = '' } = request
    if (!namesLoopback(request) || !url.startsWith('/')) {
      response.writeHead(421).end('Address the fault proxy as 127.0.0.1 or localhost.')
      return
    }
    const result = await answer(target, takeFaults(request), request, response, closing.signal).catch(
      (): Result => {
        response.destroy()
        return { outcome: 'unreachable' }
      },
    )
    onExchange?.({ method, url, ...result })
  })
  server.on('upgrade', (request, socket) => {
    if (!namesLoopback(request) || takeFaults(request).offline) return void socket.destroy()
    tunnels.add(socket.on('close', () => tunnels.delete(socket)))
    tunnel(target, request, socket, closing.signal)
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    get faults(): Faults {
      return faults
    },
    set(next: Faults): void {
      checkFaults(next)
      faults = { ...next }
    },
    heal(): void {
      faults = {}
    },
    async close(): Promise<void> {
      if (closing.signal.aborted) return
      closing.abort()
      for (const socket of tunnels) socket.destroy()
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}
