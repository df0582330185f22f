import { expect, test } from 'vitest'
import { explain } from '../../src/core/replies.js'
import { deviceFor, note, reviewOf } from '../outbox/rig.js'

const explanationOf = (body: string) => explain({ status: 400, headers: {}, body })

test('a review of Django REST Framework’s refusal has the field and its message', async () => {
  const outbox = deviceFor(() => Response.json({ qty: ['Too small.'] }, { status: 400 })).open()
  await outbox.submit(note({ qty: 0 }))
  expect((await reviewOf(outbox)).review.explanation).toBe('qty: Too small.')
})

test.each([
  // Django REST Framework, and Django's forms.
  [{ qty: ['Too small.', 'Odd.'], title: ['Required.'] }, 'qty: Too small. qty: Odd. title: Required.'],
  [{ address: { zip: ['Unknown.'] } }, 'address.zip: Unknown.'],
  [{ items: [{}, { qty: ['Too small.'] }] }, 'items.1.qty: Too small.'],
  [{ non_field_errors: ['Taken.'], a: { non_field_errors: ['Odd.'] } }, 'Taken. a: Odd.'],
  [{ message: ['Required.'], detail: ['Too long.'] }, 'message: Required. detail: Too long.'],
  [{ qty: 'Too small.' }, 'qty: Too small.'],
  [['Closed.'], 'Closed.'],
  [[{}, { qty: ['Too small.'] }], '1.qty: Too small.'],
  [{ detail: 'Not found.' }, 'Not found.'],
  [{ qty: [{ message: 'Too small.', code: 'min_value' }] }, 'qty: Too small.'],
  // Rails.
  [{ title: ["can't be blank"], base: ['Closed'] }, "title: can't be blank; Closed"],
  [{ errors: { title: ["can't be blank"] } }, "title: can't be blank"],
  [{ errors: ['Title is short', 'Qty is odd'] }, 'Title is short; Qty is odd'],
  // Laravel, and ASP.NET.
  [{ message: 'The given data was invalid.', errors: { 'items.0.qty': ['Low.'] } }, 'items.0.qty: Low.'],
  [{ title: 'One or more errors occurred.', status: 400, errors: { Qty: ['Low.'] } }, 'Qty: Low.'],
  [{ message: 'Closed.', errors: {} }, 'Closed.'],
  // GraphQL.
  [{ errors: [{ message: 'No.', path: ['a', 0] }, { message: 'Never.' }] }, 'No. Never.'],
  [{ errors: [{ message: 'No.' }, { code: 7 }] }, 'No.'],
  [{}, 'The server answered 400.'],
])('%j is explained as "%s"', (json, words) => {
  expect(explanationOf(JSON.stringify(json))).toBe(words)
})

test.each([
  ['holds more than messages', '{"limit":5,"unit":"kg"}'],
  ['is nested without end', `${'['.repeat(50_000)}"a"${']'.repeat(50_000)}`],
])('JSON that %s is shown as it came', (_, body) => {
  expect(explanationOf(body)).toBe(body.slice(0, 500))
})
