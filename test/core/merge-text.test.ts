import { mergeText } from 'holdpost/merge-text'
import { expect, test } from 'vitest'

test.each([
  ['a textarea has turned mine to LF', 'a\r\nb\r\nc', 'A\nb\nc', 'a\r\nb\r\nC', 'A\nb\nC'],
  ['a form has turned theirs to CRLF', 'a\nb\nc', 'A\nb\nc', 'a\r\nb\r\nC', 'A\r\nb\r\nC'],
  ['all have CRLF', 'a\r\nb\r\nc', 'A\r\nb\r\nc', 'a\r\nb\r\nc\r\nd', 'A\r\nb\r\nc\r\nd'],
  ['the line ends are mixed', 'a\r\nb\nc\r\n', 'A\r\nb\nc\r\n', 'a\r\nb\nC\r\n', 'A\r\nb\nC\r\n'],
  ['both changed one line', 'a\r\nb', 'a\nB', 'a\r\nβ', undefined],
])('two edits of a text, where %s', (_, base, mine, theirs, merged) => {
  expect(mergeText(base, mine, theirs)).toBe(merged)
})
