import { copyOfValue } from '../core/copy.js'
import { demand, HoldpostError } from '../core/errors.js'
import { equal, parseJson, toJson } from '../core/json.js'
import type { ConflictPolicy } from '../core/types.js'
import type { Outbox, Submission } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import type { Captured } from '../outbox/queue/freeze.js'
import { isName } from '../outbox/settings.js'

type Issue = { readonly message: string; readonly path?: readonly (PropertyKey | { key: PropertyKey })[] }
type Checked<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] }

/** The part of Standard Schema that is used, which Zod, Valibot and ArkType all have. */
export interface Schema<Input, Output> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>
    readonly types?: { readonly input: Input; readonly output: Output }
  }
}

export interface MutationDefinition<Given, Input, Value> {
  /** Stored with each operation, so that its optimistic change is found again after a reload. */
  name: string
  schema?: Schema<Given, Input>
  entityId(input: Input): string
  request(input: Input): Omit<Submission, 'entityId'>
  /** Gives the entity's value after this write, without changing `value`. */
  optimistic?(value: Value | undefined, input: Input): Value | undefined
  onConflict?: ConflictPolicy
}

export type MutationOptions = Pick<Submission, 'baseRevision' | 'baseValue' | 'dependsOn'>

/** Defines a write once, and gives the function that submits it. */
export function defineMutation<Input, Value = unknown, Given = Input>(
  outbox: Outbox,
  definition: MutationDefinition<Given, Input, Value>,
): (input: NoInfer<Given>, options?: MutationOptions) => Promise<{ operationId: string }> {
  const { name, schema, optimistic, onConflict } = definition
  demand(isName(name), 'A mutation needs a name')
  const { capture, enqueue, views } = extensionOf(outbox)
  if (optimistic) views.mutations.set(name, optimistic as (value: unknown, input: unknown) => unknown)

  const captureChecked = (checked: Checked<Input>, options: MutationOptions | undefined): Captured => {
    if (checked.issues) {
      throw new HoldpostError(
        'invalid_input',
        `${name}: ${checked.issues.map(describe).join('; ')}`,
        checked.issues,
      )
    }
    const entityId = definition.entityId(checked.value)
    const captured = capture({ onConflict, ...definition.request(checked.value), ...options, entityId })
    if (optimistic) {
      const { operation } = captured
      operation.effect = { mutation: name }
      operation.payload.input = toJson(checked.value, 'input')
      if (!equal(parseJson(operation.payload.input), checked.value))
        operation.payload.typedInput = copyOfValue(checked.value)
      operation.payload.snapshot = views.snapshotOf(entityId)
    }
    return captured
  }
  return async (input, options) => {
    const checked = schema ? schema['~standard'].validate(input) : { value: input as unknown as Input }
    return enqueue(
      checked instanceof Promise
        ? checked.then((done) => captureChecked(done, options))
        : captureChecked(checked, options),
    )
  }
}

function describe({ message, path = [] }: Issue): string {
  const where = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.')
  return where ? `${where}: ${message}` : message
}
