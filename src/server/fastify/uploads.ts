/** A field or file as `@fastify/multipart` attaches it. `fields` leads back to the body, in a circle. */
interface Part {
  fields: unknown
  value?: unknown
  filename?: string
  mimetype?: string
  toBuffer?(): Promise<Uint8Array>
}

/** Gives the content of a multipart body, whichever way `attachFieldsToBody` is set. */
export async function describeForm(body: unknown): Promise<unknown> {
  if (typeof body !== 'object' || body === null) {
    throw new TypeError(
      'Register @fastify/multipart with `attachFieldsToBody`, so that Holdpost sees the form.',
    )
  }
  const fields = Object.entries(body).map(async ([name, value]) => [
    name,
    await Promise.all([value].flat().map(describePart)),
  ])
  return Promise.all(fields)
}

async function describePart(value: unknown): Promise<unknown> {
  if (!isPart(value)) return value
  return value.toBuffer ? [value.filename, value.mimetype, await value.toBuffer()] : value.value
}

function isPart(value: unknown): value is Part {
  return typeof value === 'object' && value !== null && 'fields' in value && 'fieldname' in value
}
