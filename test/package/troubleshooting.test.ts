import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { root } from '../support/aliases.js'
import { pageAt, sectionOf } from './samples.js'

const source = readdirSync(join(root, 'src'), { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => readFileSync(join(root, 'src', file), 'utf8'))
  .join('\n')

const found = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, match]) => match)

/** The strings of the union that follows `start` in the source. */
function unionAfter(start: string): string[] {
  const [union] = /^(\s*\|?\s*('\w+'|\/\*\*.*?\*\/))+/s.exec(source.split(start)[1])
  return found(union, /(?:^|[\s|])'(\w+)'/g).sort()
}

function rowsOf(text: string): string[][] {
  return found(text, /^\| (.*) \|$/gm).map((row) => row.split(' | '))
}
const entriesUnder = (title: string) => rowsOf(sectionOf('docs/troubleshooting.md', title))
const codesIn = (cell: string) => found(cell, /`([a-z_-]+)`/g)

/** The codes in the first column of the table that has this heading there. */
function codesOfTable(path: string, heading: string): string[] {
  const table = pageAt(path)
    .split('\n\n')
    .find((block) => block.startsWith(`| \`${heading}\``))
  return rowsOf(table)
    .flatMap(([codes]) => codesIn(codes))
    .sort()
}

test('each error code of the client has one entry, with a cause and a fix', () => {
  const entries = entriesUnder('Client error codes').filter(([code]) => code !== '`code`')
  expect(entries.flatMap(([code]) => codesIn(code)).sort()).toEqual(unionAfter('export type ErrorCode ='))
  expect(entries.filter(([, cause, fix]) => !cause || !fix)).toEqual([])
})

test('each error code of the server has one entry, with its status, a cause and a fix', () => {
  const table = readFileSync(join(root, 'src/server/core/problems.ts'), 'utf8')
  const problems = [...table.matchAll(/^ {2}'?([\w-]+)'?: \[\s*(\d+),/gm)]
  const entries = entriesUnder('Server error codes')
  expect(
    entries.flatMap(([names, status]) => codesIn(names).map((name) => `${name} ${status}`)).sort(),
  ).toEqual(problems.map(([, name, status]) => `${name} ${status}`).sort())
  expect(entries.filter(([, , cause, fix]) => !cause || !fix)).toEqual([])
})

test('each reason to wait, and each cause of a review, is explained', () => {
  const waits = codesOfTable('docs/troubleshooting.md', 'waitingFor.cause')
  const declared = /interface WaitingFor \{.*?cause:/s.exec(source)[0]
  expect(waits).toEqual(unionAfter(declared))
  expect(codesOfTable('docs/reference.md', 'review.cause')).toEqual(unionAfter('export type ReviewCause ='))
})

/** `status.problem` is text. For each first argument of `notifier.report`, the entries that explain it. */
const PROBLEMS = {
  "'proof'": ['Nothing is sent, since'],
  "'user'": ['currentUser gave a', 'The user who made this write', 'The … header may be a credential'],
  "'endpoint'": ['No Holdpost endpoint answered'],
  "'link'": ['The probe of'],
  "'storage'": [
    'The storage is full',
    'IndexedDB failed',
    'A newer Holdpost',
    'The browser closed the storage',
    'The disk has no room',
    'The database in … is damaged',
    'The secret is wrong',
    'The outbox is locked',
    'The record of the encryption key',
  ],
  "'browser'": ['This browser is too old'],
  "'lost'": ['The storage was cleared'],
  "'no user'": ['… are left'],
  "'unnamed'": ['… are left'],
  "'plain'": ['… are left from before this app encrypted'],
  "'altered'": ['An encrypted record was damaged'],
  "'destroyed'": ["This user's outbox was destroyed"],
  "'onEvent'": ['The … option failed'],
  "'whenQueued'": ['The … option failed'],
  // A hook's name, or a database's.
  name: ['The … option failed', 'The storage is waiting'],
}

test('each source of status.problem has its entry, in the words that the source uses', () => {
  expect(new Set(found(source, /notifier\.report\(\s*([^,)]+)/g))).toEqual(new Set(Object.keys(PROBLEMS)))
  const quoted = entriesUnder('`status.problem`').flatMap(([words]) => found(words, /"(.*?)"/g))
  const lacksEntry = (start: string) => !quoted.some((words) => words.startsWith(start))
  expect(Object.values(PROBLEMS).flat().filter(lacksEntry)).toEqual([])

  const isInSource = (words: string) =>
    new RegExp(words.replaceAll('.', '\\.').replaceAll('…', '\\$\\{[^}]+\\}')).test(source)
  expect(quoted.filter((words) => !isInSource(words))).toEqual([])
})
