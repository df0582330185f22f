import { setTimeout as delay } from 'node:timers/promises'
import type { Operation, Outcome, Receipt, SyncState } from '../../core/types.js'
import type { AppDriver } from './driver.js'

const POLL_MS = 50

/** The values that each source may show. */
interface Expected {
  queue: string[]
  receipt: (Outcome | 'none')[]
  screen: SyncState[]
  effects: number[]
}

/** Compares an app's queue, receipts, screen and server with what a step should have left. */
export class Observer {
  private constructor(
    private readonly app: AppDriver,
    private readonly timeoutMs: number,
    private readonly effectsBefore: number,
  ) {}

  static async start(app: AppDriver, timeoutMs: number): Promise<Observer> {
    const effects = await app.countEffects()
    if (!Number.isInteger(effects))
      throw new TypeError(`countEffects must give a whole number, not ${effects}.`)
    const observer = new Observer(app, timeoutMs, effects)
    await observer.until('start', async () =>
      (await observer.list()).length ? ['the queue is not empty'] : [],
    )
    return observer
  }

  /** Saves, and gives the id of the one operation that this must queue. */
  async save(step: string, text: string): Promise<string> {
    await this.app.save(text)
    let ids: string[] = []
    await this.until(step, async () => {
      ids = (await this.list()).map((operation) => operation.operationId)
      return ids.length === 1 ? [] : [`one save queued ${ids.length} operations`]
    })
    return ids.join()
  }

  async cancel(step: string, operationId: string, expected: string): Promise<void> {
    const answer = await this.app.callOutbox('cancel', operationId)
    if (answer !== expected) throw failure(step, [`cancel gave ${answer}, expected ${expected}`])
  }

  expectQueued(step: string, operationId: string, { effects }: { effects: number }): Promise<void> {
    return this.expect(step, operationId, {
      queue: [`${operationId} pending`, `${operationId} sending`],
      receipt: ['none'],
      screen: ['waiting', 'sending'],
      effects: [effects],
    })
  }

  expectSettled(step: string, operationId: string, outcome: 'committed' | 'cancelled'): Promise<void> {
    return this.expect(step, operationId, {
      queue: ['empty'],
      receipt: [outcome],
      // After a cancel an app may keep the text as a draft, or go back to what was committed.
      screen: outcome === 'committed' ? ['committed'] : ['draft', 'committed'],
      effects: [1],
    })
  }

  private expect(step: string, operationId: string, expected: Expected): Promise<void> {
    return this.until(step, async () => {
      const queue = (await this.list()).map((operation) => `${operation.operationId} ${operation.status}`)
      const receipt = (await this.app.callOutbox('receipt', operationId)) as Receipt | undefined
      return [
        ...differ('the queue', queue.join(', ') || 'empty', expected.queue),
        ...differ('the receipt', receipt?.outcome ?? 'none', expected.receipt),
        ...differ('the screen', await this.app.readScreen(), expected.screen),
        ...differ(
          'the count of effects',
          (await this.app.countEffects()) - this.effectsBefore,
          expected.effects,
        ),
      ]
    })
  }

  private async list(): Promise<Operation[]> {
    return (await this.app.callOutbox('list')) as Operation[]
  }

  private async until(step: string, findProblems: () => Promise<string[]>): Promise<void> {
    const deadline = performance.now() + this.timeoutMs
    for (let problems = await findProblems(); problems.length > 0; problems = await findProblems()) {
      if (performance.now() > deadline) throw failure(step, problems)
      await delay(POLL_MS)
    }
  }
}

function differ<Value>(source: string, actual: Value, allowed: Value[]): string[] {
  return allowed.includes(actual) ? [] : [`${source} is ${actual}, expected ${allowed.join(' or ')}`]
}

function failure(step: string, problems: string[]): Error {
  return new Error(`Acceptance failed at "${step}": ${problems.join('; ')}.`)
}
