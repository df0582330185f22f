import type { Host, HostListener } from '../../outbox/ports.js'

interface Tab {
  name: string
  listener: HostListener
  watchers: Set<() => void>
}

/** The outboxes that are open on one device. */
export class MemoryTabs {
  online = true
  readonly #tabs = new Map<string, Tab>()

  setOnline(online: boolean): void {
    this.online = online
    for (const { listener } of this.#tabs.values()) listener.hint(online ? 'online' : 'offline')
  }

  hostFor(name: string): Host {
    let ownId = ''
    return {
      join: async (instanceId, listener) => {
        ownId = instanceId
        this.#tabs.set(instanceId, { name, listener, watchers: new Set() })
      },
      leave: () => {
        for (const watcher of this.#tabs.get(ownId)?.watchers ?? []) queueMicrotask(watcher)
        this.#tabs.delete(ownId)
      },
      post: (message) => {
        for (const [instanceId, tab] of this.#tabs) {
          if (instanceId === ownId || tab.name !== name) continue
          const copy = structuredClone(message)
          queueMicrotask(() => tab.listener.message(copy))
        }
      },
      whenGone: (instanceId, callback) => {
        const watchers = this.#tabs.get(instanceId)?.watchers
        if (watchers) watchers.add(callback)
        else queueMicrotask(callback)
        return () => watchers?.delete(callback)
      },
      seemsOnline: () => this.online,
      holdsWork() {},
    }
  }
}
