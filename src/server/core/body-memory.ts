import { busy } from './problems.js'

/** Small bodies have room of their own, so that uploads never hold up ordinary saves. */
const SMALL_BYTES = 64 * 1024

/** The memory that one request's body, or one envelope with its operations, takes. */
export interface Reservation {
  /** Throws a `busy` problem if there is no room. A negative number gives memory back. */
  change(bytes: number): void
}

/** Bounds the memory of all the bodies that are being read or served. */
export class BodyMemory {
  readonly #small: Room
  readonly #large: Room

  constructor(totalBytes: number) {
    this.#small = new Room(totalBytes / 4)
    this.#large = new Room(totalBytes)
  }

  reserveFor(user: string): Reservation {
    let room = this.#small
    let held = 0
    return {
      change: (bytes) => {
        const wanted = held + bytes
        const next = wanted > SMALL_BYTES ? this.#large : room
        if (bytes > 0 && !next.admits(user, wanted, next === room ? held : 0)) {
          throw busy('The server holds as many request bodies as it may.')
        }
        room.add(user, -held)
        next.add(user, wanted)
        room = next
        held = wanted
      },
    }
  }
}

class Room {
  readonly #capacity: number
  readonly #byUser = new Map<string, number>()
  #used = 0

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  /** One user may take half of the memory. A body that is alone always fits, so that every allowed size can be served. */
  admits(user: string, wanted: number, held: number): boolean {
    const others = this.#used - held
    const usersOthers = (this.#byUser.get(user) ?? 0) - held
    if (others === 0) return true
    return (
      others + wanted <= this.#capacity && (usersOthers === 0 || usersOthers + wanted <= this.#capacity / 2)
    )
  }

  add(user: string, bytes: number): void {
    this.#used += bytes
    const total = (this.#byUser.get(user) ?? 0) + bytes
    if (total > 0) this.#byUser.set(user, total)
    else this.#byUser.delete(user)
  }
}
