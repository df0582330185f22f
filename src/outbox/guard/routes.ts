import { isWithin } from '../../core/backoff.js'
import { originOf } from '../../core/urls.js'
import { findRoute, isUnderPrefix, type Manifest, type WrappedRoute } from '../../protocol/endpoint.js'
import type { Clock } from '../ports.js'

const MANIFEST_LIFE_MS = 300_000
// A proxy with no back end looks like a server with no endpoint, so that finding must not outlast a deploy.
const ABSENCE_LIFE_MS = 10_000

/** What the manifest of a Holdpost server or a gateway vouches for. */
export class Routes {
  manifest?: Manifest
  /** How long the manifest took to come. */
  probeMs = 0
  readonly #endpoint?: string
  readonly #clock: Clock
  readonly #distrusted = new Set<string>()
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

  /** The route that the manifest lists for a request, and the store of the gateway that the request will pass. */
  find(method: string, url: string): { listed?: WrappedRoute; store?: string } {
    const { manifest } = this
    const pathname = manifest && this.isEndpointOrigin(url) && new URL(url).pathname
    if (!pathname || this.#distrusted.has(method + pathname)) return {}
    const { gateway } = manifest
    return { listed: findRoute((gateway ?? manifest).routes, method, pathname), store: gateway?.store }
  }

  /** Whether the server refuses any request to this URL that names another user than the one signed in. */
  checksUser(url: string): boolean {
    const prefixes = this.isEndpointOrigin(url) ? this.manifest?.checksUser : undefined
    return !!prefixes?.some((prefix) => isUnderPrefix(prefix, new URL(url).pathname))
  }

  /** A success that is no receipt or result has shown that something else answers at a listed pattern. */
  distrust(method: string, url: string): void {
    this.#distrusted.add(method + new URL(url).pathname)
  }

  /** Sends this route's operations singly until the next manifest. */
  stopBatching(method: string, url: string): void {
    const { listed } = this.find(method, url)
    if (listed) listed.batch = false
  }
}
