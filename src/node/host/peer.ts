import type { Socket } from 'node:net'
import { Emitter } from '../../core/emitter.js'
import { codeOf } from '../directory.js'
import { frameOf } from './frames.js'
import { connectTo, removeSocket } from './sockets.js'

// What a stopped process does not read would fill this one's memory, and keep it from ending.
const STALL_MS = 2000
const RETRY_MS = 1000
const DROPPED = frameOf(new Uint8Array())

/** The way to another outbox. Only a socket that is gone or refuses connections shows that it has ended. */
export class Peer {
  readonly ended = new Emitter()
  /** It has taken a connection, so it was more than what a crash had left. */
  hasLived = false
  readonly #path: string
  #socket?: Socket
  #isClosed = false

  constructor(path: string) {
    this.#path = path
    this.#connect()
  }

  send(frame: Buffer): void {
    this.#socket?.write(frame)
  }

  /** Still delivers what has been sent. */
  close(): void {
    this.#isClosed = true
    this.#socket?.destroySoon()
  }

  #connect(): void {
    let socket: Socket
    try {
      socket = connectTo(this.#path)
    } catch {
      this.#retryLater()
      return
    }
    this.#socket = socket
    let isConnected = false
    let code = ''
    socket.on('connect', () => {
      isConnected = this.hasLived = true
    })
    socket.on('error', (error) => {
      code = codeOf(error)
    })
    socket.setTimeout(STALL_MS).on('timeout', () => socket.writableLength && socket.destroy())
    socket.resume().on('close', () => {
      this.#socket = undefined
      if (isConnected || code === 'ECONNRESET') this.#reconnect()
      else if (code === 'ENOENT' || code === 'ECONNREFUSED') {
        if (code === 'ECONNREFUSED' || process.platform === 'win32') removeSocket(this.#path)
        this.ended.emit()
      } else this.#retryLater()
    })
  }

  #retryLater(): void {
    setTimeout(() => this.#reconnect(), RETRY_MS).unref()
  }

  #reconnect(): void {
    if (this.#isClosed) return
    this.#connect()
    this.send(DROPPED)
  }
}
