import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener, type HttpBindings } from '@hono/node-server'
import { bundle, type Entry } from './bundle.js'

export type Handler = (request: Request, node: HttpBindings) => Response | Promise<Response>

export interface Served {
  /** An origin, with no slash at the end. */
  url: string
  close(): Promise<void>
}

export async function listen(server: Server, port = 0): Promise<Served> {
  await once(server.listen(port, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      server.close().closeAllConnections()
      await once(server, 'close')
    },
  }
}

export function serve(handler: Handler, port = 0): Promise<Served> {
  return listen(createServer(getRequestListener(handler, { overrideGlobalObjects: false })), port)
}

/** Text by path. */
export type Site = Record<string, string>

/** A page at `/` that runs `page`, a page without a script at `/blank`, and other scripts by path. */
export async function buildSite(page: Entry, scripts: Record<string, Entry> = {}): Promise<Site> {
  const head =
    '<!doctype html><html lang="en"><meta charset="utf-8"><title>Test</title><link rel="icon" href="data:,">'
  const site: Site = { '/': `${head}<div id="root"></div><script src="/page.js"></script>`, '/blank': head }
  for (const [path, entry] of Object.entries({ '/page.js': page, ...scripts })) {
    site[path] = await bundle(entry)
  }
  return site
}

export function siteResponse(site: Site, pathname: string): Response | undefined {
  if (!(pathname in site)) return undefined
  const type = pathname.endsWith('.js') ? 'text/javascript' : 'text/html'
  return new Response(site[pathname], { headers: { 'content-type': `${type}; charset=utf-8` } })
}

/** Serves the site, and hands every other request to `rest`. */
export function serveSite(site: Site, rest: Handler = () => new Response(null, { status: 404 })) {
  return serve((request, node) => siteResponse(site, new URL(request.url).pathname) ?? rest(request, node))
}
