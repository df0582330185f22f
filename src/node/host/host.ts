import { existsSync, readdirSync } from 'node:fs'
import type { Server, Socket } from 'node:net'
import { join } from 'node:path'
import { ignore } from '../../core/errors.js'
import type { Host, HostListener } from '../../outbox/ports.js'
import { sha256 } from '../directory.js'
import { onProcess } from '../process-events.js'
import { decodeValue, encodeValue } from '../values.js'
import { frameOf, frameReader } from './frames.js'
import { Peer } from './peer.js'
import { listenAt, removeSocket } from './sockets.js'

/**
 * The processes that share a directory, as tabs. Each outbox connects to every other of its name, and posts
 * on those connections. Messages hold receipts, and so never touch the disk.
 */
export class NodeHost implements Host {
  readonly #folder: string
  readonly #prefix: string
  readonly #peers = new Map<string, Peer>()
  readonly #incoming = new Set<Socket>()
  #member?: { path: string; listener: HostListener; stopTidying(): void }
  #server?: Server
  /** Set while a message waits for its Blobs to be read, so that later ones keep their order. */
  #line?: Promise<unknown>

  constructor(directory: string, name: string) {
    this.#folder = join(directory, 'open')
    this.#prefix = sha256(name).slice(0, 12)
  }

  async join(instanceId: string, listener: HostListener): Promise<void> {
    const path = this.#pathOf(instanceId)
    this.#member = { path, listener, stopTidying: onProcess('exit', () => removeSocket(path)) }
    this.appear()
    listener.persistent(true)
  }

  /** Throws unless others can tell that this outbox lives. They would take its lease while it sends. */
  appear(): void {
    if (!this.#member || (this.#server && existsSync(this.#member.path))) return
    const before = this.#server
    this.#server = undefined
    before?.close()
    this.#server = listenAt(this.#member.path, (socket) => this.#accept(socket))
    this.#meetOthers()
  }

  leave(): void {
    if (!this.#member) return
    removeSocket(this.#member.path)
    this.#member.stopTidying()
    this.#server?.close()
    this.#member = this.#server = undefined
    for (const socket of this.#incoming) socket.destroy()
    const peers = [...this.#peers.values()]
    this.#peers.clear()
    this.#inOrder(undefined, () => {
      for (const peer of peers) peer.close()
    })
  }

  post(message: unknown, isRoutine?: boolean): void {
    // An outbox that has only just come misses routine messages at most, and `joined` makes up for those.
    if (!isRoutine) this.#meetOthers()
    if (!this.#peers.size) return
    const peers = [...this.#peers.values()]
    this.#inOrder(encodeValue(message), (bytes) => {
      const frame = frameOf(bytes)
      for (const peer of peers) peer.send(frame)
    })
  }

  whenGone(instanceId: string, callback: () => void): () => void {
    const path = this.#pathOf(instanceId)
    return this.#member && path !== this.#member.path ? this.#peerAt(path).ended.listen(callback) : ignore
  }

  /** Node has no such hint, so only requests show the link. */
  seemsOnline(): boolean {
    return true
  }

  holdsWork(): void {}

  #pathOf(instanceId: string): string {
    return join(this.#folder, this.#prefix + sha256(instanceId).slice(0, 16))
  }

  #inOrder<Value>(value: Value | Promise<Value>, use: (value: Value) => void): void {
    if (!this.#line && !(value instanceof Promise)) {
      use(value)
      return
    }
    const before = this.#line
    const line = Promise.all([value, before])
      .then(([ready]) => use(ready))
      .catch(() => before)
      .then(() => {
        if (this.#line === line) this.#line = undefined
      })
    this.#line = line
  }

  #meetOthers(): void {
    if (!this.#member) return
    let names: string[] = []
    try {
      this.appear()
      names = readdirSync(this.#folder)
    } catch {
      // The store meets the same fault, and reports it.
    }
    for (const name of names) {
      const path = join(this.#folder, name)
      if (name.startsWith(this.#prefix) && !name.endsWith('~') && path !== this.#member.path)
        this.#peerAt(path)
    }
  }

  #peerAt(path: string): Peer {
    const known = this.#peers.get(path)
    if (known) return known
    const peer = new Peer(path)
    this.#peers.set(path, peer)
    peer.ended.listen(() => {
      if (this.#peers.get(path) === peer) this.#peers.delete(path)
      // A process may die between a commit and its message.
      if (peer.hasLived) this.#member?.listener.hint('restored')
    })
    return peer
  }

  #accept(socket: Socket): void {
    this.#incoming.add(socket)
    const hear = (bytes: Buffer): void => {
      const listener = this.#member?.listener
      let message: unknown
      try {
        message = decodeValue(bytes)
      } catch {
        // The frame says that messages were dropped, or is of a Node too new for this one.
        listener?.hint('restored')
        return
      }
      listener?.message(message)
    }
    socket.unref().on('data', frameReader(hear)).on('error', ignore)
    socket.on('close', () => this.#incoming.delete(socket))
    this.#meetOthers()
    this.#member?.listener.joined()
  }
}
