const TRANSACTION_CONTROL =
  /^\s*(?:begin|start\s+transaction|commit|end|abort|rollback(?!\s+(?:\w+\s+)?to\b))\b/i

/** An ORM's own `transaction()` would commit the writes ahead of their receipt. */
export function refuseTransactionControl(sql: unknown): void {
  if (typeof sql === 'string' && TRANSACTION_CONTROL.test(sql)) {
    throw new Error('`tx` is already in a transaction, which Holdpost ends. To nest one, use a savepoint.')
  }
}

export function transactionEnded(): Error {
  return new Error('This transaction has ended. Use `tx` only until the handler returns.')
}
