import { type ComputedRef, computed, type MaybeRefOrGetter, shallowRef, toValue, watchPostEffect } from 'vue'
import type { Outbox } from '../index.js'
import type { Live, LiveQuery } from '../live/index.js'
import { plainCopy } from '../live/reactive.js'

/** A live query's snapshot, for as long as the component or scope lasts. */
export function useLive<Snapshot, Options>(
  query: LiveQuery<Snapshot, Options>,
  outbox: Outbox,
  given: MaybeRefOrGetter<Options>,
): ComputedRef<Snapshot> {
  const options = computed(() => plainCopy(toValue(given)))
  const live = computed<Live<Snapshot, Options>>((previous) => {
    const wanted = query(outbox, options.value)
    return previous?.key === wanted.key ? previous : wanted
  })
  // `changes` stays 0 while a server renders or the page hydrates, so that the two agree.
  const changes = shallowRef(0)
  let count = 0
  const changed = (): void => {
    changes.value = ++count
  }
  watchPostEffect(() => live.value.update(options.value))
  watchPostEffect((onCleanup) => {
    onCleanup(live.value.subscribe(changed))
    changed()
  })
  return computed(() => (changes.value ? live.value.get(options.value) : live.value.initial))
}

/** A ref for each field and a plain function for each action, so that the result can be destructured. */
export type Refs<Snapshot> = {
  readonly [Name in keyof Snapshot]-?: Snapshot[Name] extends (...args: never[]) => unknown
    ? Snapshot[Name]
    : ComputedRef<Snapshot[Name]>
}

export function refsOf<Snapshot extends object>(snapshot: ComputedRef<Snapshot>): Refs<Snapshot> {
  const field = (name: string): unknown => snapshot.value[name as keyof Snapshot]
  const entries = Object.entries(snapshot.value).map(([name, first]) => [
    name,
    typeof first === 'function'
      ? (...args: unknown[]) => (field(name) as typeof first)(...args)
      : computed(() => field(name)),
  ])
  return Object.fromEntries(entries)
}
