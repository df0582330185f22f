/** A list's answers: fetching them page by page, and taking the rows from them. */

import { copyOfValue } from '../core/copy.js'
import { demand, describeValue, type HoldpostError, messageOf } from '../core/errors.js'
import { parseJson } from '../core/json.js'
import type { Known, Snapshot } from '../core/records.js'
import type { Page } from './keys.js'
import { endsRead, jsonIn, statusError, type Turn, unread } from './requests.js'
import { entitiesOf, type ListShape, named } from './rows.js'

// biome-ignore lint/suspicious/noExplicitAny: apps read their own API's shape, as from Response.json()
export type Json = any

export interface PageShape<Item> extends ListShape<Item> {
  /** Finds the items in an answer that wraps them. */
  itemsOf?(json: Json): readonly Item[]
  /** The URL of the page after this one, which may be relative to it. Nothing on the last page. */
  nextOf?(page: {
    json: Json
    /** By their names in lower case. */
    headers: Record<string, string>
    url: string
  }): string | URL | null | undefined | false
}

// Some APIs filter each page after they have cut it, and so give a few that are empty.
const MAX_PAGES_WITHOUT_ROWS = 20

/** Joins pages into one list. A row that comes twice keeps its first place, and takes its later value. */
export class Pages<Item> {
  readonly pages: Page[] = []
  /** For each page, how many rows the list has with it. */
  readonly ends: number[] = []
  /** The first page's answer. */
  json: Json
  next?: string
  readonly #rows = new Map<string, Known>()
  readonly #prefix: string
  readonly #shape: PageShape<Item>

  constructor(prefix: string, shape: PageShape<Item>, pages: Page[] = []) {
    this.#prefix = prefix
    this.#shape = shape
    for (const page of pages) this.add(page)
  }

  get entities(): Snapshot['entities'] {
    return [...this.#rows]
  }

  get bytes(): number {
    return this.pages.reduce((sum, { body, loaded }) => sum + (body ?? JSON.stringify(loaded)).length, 0)
  }

  /** The app's functions get a copy of the answer, since they may sort it in place. */
  add(page: Page, json: Json = page.body ? parseJson(page.body) : copyOfValue(page.loaded)): void {
    const { url, headers } = page
    const { itemsOf, nextOf } = this.#shape
    try {
      const items = itemsOf ? named('itemsOf', () => itemsOf(json)) : json
      demand(
        Array.isArray(items),
        `the list is ${describeValue(items)}, not an array. See the itemsOf option`,
      )
      for (const [entityId, known] of entitiesOf(this.#prefix, items, this.#shape))
        this.#rows.set(entityId, known)
      this.next = nextUrl(
        named('nextOf', () => nextOf?.({ json, headers, url })),
        url,
      )
    } catch (error) {
      throw unread(url, messageOf(error), error)
    }
    if (!this.pages.length) this.json = json
    this.pages.push(page)
    this.ends.push(this.#rows.size)
  }

  /** Reads on until the list has `count` pages or has ended. Gives the error if the server ends the list itself. */
  async fetch(
    turn: Turn,
    first: string,
    count: number,
    origins: string[],
  ): Promise<HoldpostError | undefined> {
    while (this.pages.length < count && (this.next || !this.pages.length)) {
      const url = this.next ?? first
      if (this.next) this.#checkNext(url, first, origins)
      const reply = await turn.get(url)
      // A later page may be gone only because rows were deleted meanwhile.
      if (!this.next && endsRead(reply)) return statusError(url, reply)
      const page = { at: turn.began.at, url: reply.redirectedTo ?? url, headers: reply.headers }
      this.add({ ...page, body: reply.body as string }, jsonIn(reply, url))
    }
  }

  #checkNext(next: string, first: string, origins: string[]): void {
    const { origin } = new URL(next)
    const refuse = (why: string): never => {
      throw unread(first, `nextOf gave ${next}, ${why}`)
    }
    if (origin !== new URL(first).origin && !origins.includes(origin))
      refuse(
        `whose origin is not listed. If a proxy hides that origin, give only the path and query. Else add origins: ['${origin}']`,
      )
    if (next === first || this.pages.some(({ url }) => url === next)) refuse('which was read already')
    if (this.ends.at(-1) === this.ends.at(-1 - MAX_PAGES_WITHOUT_ROWS))
      refuse(`after ${MAX_PAGES_WITHOUT_ROWS} pages with no new row. It must give nothing on the last page`)
  }
}

function nextUrl(given: unknown, pageUrl: string): string | undefined {
  if (!given) return
  demand(
    typeof given === 'string' || given instanceof URL,
    `nextOf gave ${describeValue(given)}, not the next page's URL`,
  )
  const [next, page] = [named('nextOf', () => new URL(given, pageUrl)), new URL(pageUrl)]
  // An app behind a proxy often knows neither the scheme nor the port that the browser uses.
  if (next.hostname === page.hostname && (next.protocol !== page.protocol || !next.port))
    return page.origin + next.pathname + next.search
  next.hash = ''
  return next.href
}
