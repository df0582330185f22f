import type { Operation, SyncState } from 'holdpost'

const STATES: Record<SyncState, string> = {
  draft: 'Draft',
  waiting: 'Waiting',
  sending: 'Sending',
  needs_review: 'Needs review',
  committed: 'Committed',
}

export function find<Found extends Element = HTMLElement>(selector: string): Found {
  const found = document.querySelector<Found>(selector)
  if (!found) throw new Error(`The page has no ${selector}.`)
  return found
}

/** A string among the children becomes a text node, so it is never read as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties)
  made.append(...children)
  return made
}

/** Renders now, and after each change of these live queries. Gives the function that stops it. */
export function renderOn(
  queries: { subscribe(listener: () => void): () => void }[],
  render: () => void,
): () => void {
  const stops = queries.map((query) => query.subscribe(render))
  render()
  return () => {
    for (const stop of stops) stop()
  }
}

/** Redraws a list. A row that looks the same keeps its node, and the focus stays on the row that had it. */
export function showRows(list: HTMLElement, rows: HTMLElement[]): void {
  const old = [...list.children]
  const at = old.findIndex((row) => row.contains(document.activeElement))
  for (const [index, row] of rows.entries()) {
    if (!old[index]) list.append(row)
    else if (!old[index].isEqualNode(row)) old[index].replaceWith(row)
  }
  for (const row of old.slice(rows.length)) row.remove()
  if (at < 0) return
  const { id } = old[at] as Element
  // A row whose record has just got its number has a new id, and is found by its place.
  const focused = document.getElementById(id) ?? list.children[at]
  focused?.querySelector<HTMLElement>('a, button')?.focus({ preventScroll: true })
}

export const stateOf = ({ status }: Operation): SyncState => (status === 'pending' ? 'waiting' : status)

const MOST_URGENT_FIRST: SyncState[] = ['needs_review', 'sending', 'waiting', 'draft', 'committed']

/** An inspection is not done while one of its photos is not. */
export function withPhotos(state: SyncState, photos: Operation[]): SyncState {
  const states = [state, ...photos.map(stateOf)]
  return MOST_URGENT_FIRST.find((urgent) => states.includes(urgent)) ?? state
}

export function chip(state: SyncState): HTMLElement {
  return element('span', { className: `chip ${state}` }, STATES[state])
}

export function showProblem(error: unknown): void {
  find('#problem').textContent = error instanceof Error ? error.message : String(error)
}

export function clearProblem(): void {
  find('#problem').textContent = ''
}
