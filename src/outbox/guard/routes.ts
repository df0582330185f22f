import { isWithin } from '../../core/backoff.js'
import { originOf } from '../../core/urls.js'
import { findRoute, isUnderPrefix, type Manifest, type WrappedRoute } from '../../protocol/endpoint.js'
import type { Clock } from '../ports.js'

const MANIFEST_LIFE_MS = 300_000
// A proxy with no back end looks like a server with no endpoint, so that finding must not outlast a deploy.
const ABSENCE_LIFE_MS = 10_000

/** What a Holdpost server's manifest vouches for. */
export class Routes {
  manifest?: Manifest
  /** How long the manifest took to come. */
  probeMs = 0
  readonly #endpoint?: string
  readonly #clock: Clock
  readonly #unwrapped = new Set<string>()
  #readAt?: number

  constructor(endpoint: string | undefined, clock: Clock) {
    this.#endpoint = endpoint
    this.#clock = clock
  }

  /** Takes the endpoint's answer, which may be that it has no manifest. */
  learn(manifest: Manifest | undefined, askedAt: number): void {
    this.manifest = manifest
    this.#readAt = this.#clock.now()
    this.probeMs = this.#readAt - askedAt
  }

  /** The endpoint is asked again before the next write. */
  expire(): void {
    this.#readAt = undefined
  }

  isEndpointOrigin(url: string): boolean {
    return !!this.#endpoint && originOf(this.#endpoint) === originOf(url)
  }

  lacksManifest(url: string): boolean {
    const lifeMs = this.manifest ? MANIFEST_LIFE_MS : ABSENCE_LIFE_MS
    return !isWithin(this.#readAt, lifeMs, this.#clock.now()) && this.isEndpointOrigin(url)
  }

  wrapped(method: string, url: string): WrappedRoute | undefined {
    if (!this.manifest || !this.isEndpointOrigin(url)) return
    const { pathname } = new URL(url)
    return this.#unwrapped.has(method + pathname)
      ? undefined
      : findRoute(this.manifest.routes, method, pathname)
  }

  /** Whether the server refuses any request to this URL that names another user than the one signed in. */
  checksUser(url: string): boolean {
    const prefixes = this.isEndpointOrigin(url) ? this.manifest?.checksUser : undefined
    return !!prefixes?.some((prefix) => isUnderPrefix(prefix, new URL(url).pathname))
  }

  /** An answer without a receipt has shown that another handler hides behind a wrapped pattern. */
  distrust(method: string, url: string): void {
    this.#unwrapped.add(method + new URL(url).pathname)
  }

  /** Sends this route's operations singly until the next manifest. */
  stopBatching(method: string, url: string): void {
    const route = this.wrapped(method, url)
    if (route) route.batch = false
  }
}
