import { createHash } from 'node:crypto'
import { expect, test } from 'vitest'
import { fingerprintOf } from '../../src/server/core/fingerprint.js'

const stored = (text: string) => createHash('sha256').update(text).digest()

test.each([
  ['sorted', 'PUT /a?x=1+2&y=2\nbody', true],
  ['as it arrived', 'PUT /a?y=2&x=1%202\nbody', true],
  ['spelt anew', 'PUT /a?y=2&x=1+2\nbody', true],
  ['with the body that a parser made', 'PUT /a?y=2&x=1+2\n{}', true],
  ['with another value', 'PUT /a?x=1+2&y=3\nbody', false],
  ['with another body', 'PUT /a?x=1+2&y=2\nother', false],
])('a receipt of the request %s, %j, matches: %s', (_, text, matches) => {
  const contents = [Buffer.from('body'), (hash) => hash.update('{}')]
  const fingerprint = fingerprintOf('PUT', new URL('http://app.test/a?y=2&x=1%202'), contents)
  expect(fingerprint.matches(stored(text))).toBe(matches)
})
