const SAVEPOINT = 'SAVEPOINT holdpost_nested'
const CONTROL_WORD = /\b(?:begin|start|commit|end|abort|rollback)\b/i
/** Comments, quoted names and strings, in which a word or a semicolon means nothing. */
export const QUOTED =
  /--.*|\/\*[\s\S]*?\*\/|\bE'[^'\\]*(?:(?:\\[\s\S]|'')[^'\\]*)*'|'[^']*'|"[^"]*"|(\$(?:[a-z_]\w*)?\$)[\s\S]*?\1/gi
const CONTROL = /^(?:(begin|start\s+transaction)|(commit|end)|abort|rollback(?!\s+(?:\w+\s+)?to\b))\b(.*)/is
/** The body of a trigger or a function ends in `; END`. */
const HAS_BODY = /\bcreate\b.*\b(?:trigger|atomic)\b/is

/** A statement that begins or ends a transaction. */
export interface Control {
  verb: 'begin' | 'commit' | 'rollback'
  /** What follows the verb, in lower case, such as `isolation level serializable`. */
  modes: string
}

export function readControl(sql: unknown): Control | undefined {
  if (typeof sql !== 'string' || !CONTROL_WORD.test(sql)) return undefined
  const bare = sql.replace(QUOTED, ' ')
  const statements = bare.split(';').flatMap((statement) => statement.trim() || [])
  const match = statements
    .filter((statement) => !(/^end$/i.test(statement) && HAS_BODY.test(bare)))
    .map((statement) => CONTROL.exec(statement))
    .find(Boolean)
  if (!match) return undefined
  if (statements.length > 1) {
    throw new Error('On `tx`, send BEGIN, COMMIT or ROLLBACK on its own, so that it can become a savepoint.')
  }
  const [, begin, commit, modes = ''] = match
  return { verb: begin ? 'begin' : commit ? 'commit' : 'rollback', modes: modes.toLowerCase() }
}

/** Turns a handler's own transactions into savepoints. A real COMMIT would come ahead of the receipt. */
export class NestedTransactions {
  #open = 0
  #overlap = false
  #undidAnother = false

  /** Gives the SQL to run in the statement's place. */
  translate({ verb }: Control): string {
    if (verb === 'begin') {
      this.#overlap = this.#open++ > 0
      return SAVEPOINT
    }
    if (this.#open === 0) {
      throw new Error(
        `${verb.toUpperCase()} on \`tx\` needs a BEGIN of its own. Holdpost ends \`tx\` itself.`,
      )
    }
    this.#open--
    if (verb === 'commit') return `RELEASE ${SAVEPOINT}`
    this.#undidAnother ||= this.#overlap
    return `ROLLBACK TO ${SAVEPOINT}; RELEASE ${SAVEPOINT}`
  }

  /** Throws unless the writes that remain are those that the handler meant to keep. */
  requireSettled(): void {
    if (this.#open > 0) throw new Error('The handler returned while its own transaction was open. Await it.')
    if (this.#undidAnother) {
      throw new Error(
        'Two transactions on `tx` were open at once and one rolled back, which may have undone writes of ' +
          "the other. Run them one after another, or nest with the ORM's own savepoints.",
      )
    }
  }

  /** After all the handler's writes were undone. */
  reset(): void {
    this.#open = 0
    this.#undidAnother = false
  }
}
