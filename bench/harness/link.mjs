import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { WEAK_LINK } from '../workload.mjs'

const PACKET_BYTES = 1460

const at = (time, action) => setTimeout(action, Math.max(0, Math.ceil(time - performance.now())))

/** One direction of the link. The flows that have something to send take turns, a packet each. */
class Wire {
  bytes = 0
  #turns = new Set()
  #isBusy = false
  #shape

  constructor(shape) {
    this.#shape = shape
  }

  offer(flow) {
    this.#turns.add(flow)
    if (!this.#isBusy) this.#sendNext(performance.now())
  }

  /** Counts from when the wire was due to be free, so that late timers do not lower the rate. */
  #sendNext(freeAt) {
    const { bytesPerSecond, roundTripMs } = this.#shape
    for (const flow of this.#turns) {
      this.#turns.delete(flow)
      const packet = flow.waiting.shift()
      if (!packet) continue
      this.#turns.add(flow)
      this.#isBusy = true
      this.bytes += packet.length
      const sentAt = freeAt + (packet.length / bytesPerSecond) * 1000
      flow.send(packet, sentAt + roundTripMs / 2)
      at(sentAt, () => this.#sendNext(sentAt))
      return
    }
    this.#isBusy = false
  }
}

/** One direction of one connection. */
class Flow {
  waiting = []
  /** What went on the wire since the connection's last request began. */
  bytes = 0
  #travelling = []
  #hasEnded = false
  #target

  constructor(target) {
    this.#target = target
  }

  get isEmpty() {
    return this.waiting.length + this.#travelling.length === 0
  }

  add(chunk) {
    for (let from = 0; from < chunk.length; from += PACKET_BYTES) {
      this.waiting.push(chunk.subarray(from, from + PACKET_BYTES))
    }
  }

  send(packet, arrivesAt) {
    this.bytes += packet.length
    this.#travelling.push(packet)
    // Timers of different lengths may swap places, so each delivers the oldest packet.
    at(arrivesAt, () => {
      if (this.#target.destroyed) return
      this.#target.write(this.#travelling.shift())
      if (this.#hasEnded) this.end()
    })
  }

  end() {
    this.#hasEnded = true
    if (this.isEmpty) this.#target.end()
  }
}

/** A TCP proxy that all of a browser's connections share. Until `shape`, it passes everything at once. */
export class Link {
  origin
  #server = createServer({ noDelay: true }, (browser) => this.#accept(browser))
  #serverPort
  #cuts = new Set()
  #wires
  #roundTripMs
  #isUp = true
  #unansweredBytes = 0

  static async open(serverOrigin) {
    const link = new Link()
    link.#serverPort = Number(new URL(serverOrigin).port)
    await once(link.#server.listen(0, '127.0.0.1'), 'listening')
    link.origin = `http://127.0.0.1:${link.#server.address().port}`
    return link
  }

  /** `cutBytes` are those of `upBytes` whose connection ended before their whole answer was back. */
  get traffic() {
    const { up, down } = this.#wires
    return { upBytes: up.bytes, downBytes: down.bytes, cutBytes: this.#unansweredBytes }
  }

  /** From now on the link is slow and counts its bytes. It starts down. */
  shape(shape = WEAK_LINK) {
    this.setUp(false)
    this.#wires = { up: new Wire(shape), down: new Wire(shape) }
    this.#roundTripMs = shape.roundTripMs
  }

  /** A link that goes down resets its connections, loses what is on its way, and resets each new one. */
  setUp(isUp) {
    this.#isUp = isUp
    if (!isUp) for (const cut of this.#cuts) cut()
  }

  close() {
    this.setUp(false)
    this.#server.close()
  }

  #accept(browser) {
    // A connection that fails also closes, which is handled below.
    browser.on('error', () => {})
    if (!this.#isUp) return browser.resetAndDestroy()
    const server = connect({ host: '127.0.0.1', port: this.#serverPort, noDelay: true })
    const cut = () => {
      if (!this.#cuts.delete(cut)) return
      onCut?.()
      if (browser.writable) browser.resetAndDestroy()
      else browser.destroy()
      server.destroy()
    }
    const onCut = this.#wires ? this.#carry(browser, server) : void browser.pipe(server).pipe(browser)
    this.#cuts.add(cut)
    browser.on('close', cut)
    server.on('error', cut)
  }

  /** Gives what to do when the connection ends. */
  #carry(browser, server) {
    const [request, answer] = [new Flow(server), new Flow(browser)]
    // On HTTP/1.1 a connection has one request at a time.
    const isAnswered = () => answer.bytes > 0 && answer.isEmpty
    let isOpen = false
    // TCP's handshake.
    setTimeout(() => {
      isOpen = true
      this.#wires.up.offer(request)
    }, this.#roundTripMs)
    browser.on('data', (chunk) => {
      if (isAnswered()) request.bytes = answer.bytes = 0
      request.add(chunk)
      if (isOpen) this.#wires.up.offer(request)
    })
    server.on('data', (chunk) => {
      answer.add(chunk)
      this.#wires.down.offer(answer)
    })
    server.on('end', () => answer.end())
    return () => {
      if (!isAnswered()) this.#unansweredBytes += request.bytes
      request.waiting = []
      answer.waiting = []
    }
  }
}
