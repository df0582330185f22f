/** The parts of a service worker's events that are used. Its own type library clashes with the page's. */
export interface LastingEvent extends Event {
  waitUntil(work: Promise<unknown>): void
}

export interface FetchEvent extends LastingEvent {
  request: Request
  respondWith(response: Promise<Response>): void
}

export interface SyncEvent extends LastingEvent {
  tag: string
}
