import { describe, expect, test } from 'vitest'
import { WORDS } from '../../examples/workbench/server/assistant-words.js'
import { findFacts, KINDS, titleFor, withFactLines } from '../../examples/workbench/server/facts.js'
import { search } from '../../examples/workbench/server/search.js'
import { splitText } from '../../examples/workbench/text.js'

test.each([
  ['2 tỷ 500 triệu VND, $5-$10, 2026年3月5日', []],
  ['Write to nguyễn.an@example.vn.', ['nguyễn.an@example.vn']],
  ['nguyễn.an@example.vn'.normalize('NFD'), ['nguyễn.an@example.vn'.normalize('NFD')]],
  ["请联系an@example.com谢谢 or 'o'neil@example.ie'", ['an@example.com', "o'neil@example.ie"]],
  [`${'a'.repeat(70)}@example.org`, []],
  ['9999-99-99, 2027-02-30, 12027-01-15, 2027-01-15-7', []],
  ['Due 2028-02-29T10:00.', ['2028-02-29']],
])('a fact is whole or left out: %s', (text, facts) => {
  expect(KINDS.flatMap((kind) => findFacts(text, kind))).toEqual(facts)
})

test.each([
  ['Dr. Smith will call', 'Dr. Smith will call'],
  ['Ask Prof. Lee today. Then rest.', 'Ask Prof. Lee today'],
  ['Pay $1.50 now.\nMore', 'Pay $1.50 now'],
  ['\n# Plan. Draft\ntext', 'Plan. Draft'],
  ['明天开会。请准时', '明天开会'],
  ['word '.repeat(60), undefined],
  ['', undefined],
])('a title is whole or left out (%#)', (text, title) => {
  expect(titleFor(text)).toBe(title)
})

describe('the list of facts', () => {
  const all = Object.values(WORDS).map(({ facts }) => facts)
  const list = (text: string, language = 'en') => withFactLines(text, WORDS[language].facts, all)
  const listed = 'Ask a@b.vn on 2027-01-15 \n\n» Dates: 2027-01-15\n» Emails: a@b.vn'

  test('is added once', () => {
    expect(list('Ask a@b.vn on 2027-01-15 ')).toBe(listed)
    expect(list(listed)).toBe(listed)
  })

  test.each([' and call Bob', '\nCall Bob', '\n» Dates: ask Bob', ', ', '\n\n'])(
    'keeps %j, typed at its end',
    (typed) => expect(list(listed + typed)).toBe(listed + typed),
  )

  test('loses a date that the text has lost', () => {
    expect(list(listed.replace(' on 2027-01-15 ', ''))).toBe('Ask a@b.vn\n\n» Emails: a@b.vn')
    expect(list('Nothing\n» Dates: 2027-01-15')).toBe('Nothing')
  })

  test('changes language without doubling', () => {
    expect(list(listed, 'zh')).toBe('Ask a@b.vn on 2027-01-15 \n\n» 日期: 2027-01-15\n» 邮箱: a@b.vn')
    expect(list(list(listed, 'vi'))).toBe(listed)
  })
})

test.each([
  ['apple,', ['fruit']],
  ['"APPLE" (pear)?', ['fruit']],
  ['天气，北京', ['weather']],
  ['北京天气', ['weather']],
  ['apple, 北京', []],
  ['，', []],
])('a search for %s goes by its words', (query, ids) => {
  const documents = [
    { id: 'fruit', title: '', text: 'An apple and a pear' },
    { id: 'weather', title: '', text: '北京今天的天气很好，' },
  ]
  expect(search(documents, query).map(({ id }) => id)).toEqual(ids)
})

test('a long text is cut after a line, and never inside a character', () => {
  expect(splitText('one\ntwo\nthree', 6)).toEqual(['one\n', 'two\n', 'three'])
  expect(splitText('a🙂🙂🙂', 4)).toEqual(['a🙂', '🙂🙂'])
})
