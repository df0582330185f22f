import { createReadStream } from 'node:fs'
import { createMemoryDevice } from 'holdpost/testing'
import { expect, onTestFinished, test } from 'vitest'

const photo = { uri: 'file:///photos/1.jpg', name: '1.jpg', type: 'image/jpeg' }
const write = { entityId: 'photo', method: 'POST', url: '/photos' }

function open() {
  const outbox = createMemoryDevice({ server: () => Response.json({}) }).createOutbox({
    name: 'photos',
    user: null,
    covers: ['/photos'],
  })
  outbox.pause()
  onTestFinished(() => outbox.close())
  return outbox
}

function formWith(value) {
  const form = new FormData()
  form.append('photo', value)
  return form
}

/** React Native's `FormData` keeps the object, where the standard's makes text of it. */
class KeepingForm extends FormData {
  *[Symbol.iterator]() {
    yield ['photo', photo]
  }
}

test.each([
  ['a { uri } file in a form', 'photo', (outbox) => outbox.submit({ ...write, body: formWith(photo) })],
  [
    'one in a form that keeps objects',
    'photo',
    (outbox) => outbox.submit({ ...write, body: new KeepingForm() }),
  ],
  [
    'one in a fetch’s form',
    'photo',
    (outbox) => outbox.fetch('/photos', { method: 'POST', body: formWith(photo) }),
  ],
  ['one as a fetch’s body', 'body', (outbox) => outbox.fetch('/photos', { method: 'POST', body: photo })],
  [
    'one as an image',
    'body',
    (outbox) => outbox.submit({ ...write, headers: { 'content-type': photo.type }, body: photo }),
  ],
  [
    'a Node stream',
    'body',
    (outbox) => outbox.submit({ ...write, body: createReadStream(process.execPath).destroy() }),
  ],
])('%s is refused', async (_, name, call) => {
  const outbox = open()
  await expect(call(outbox)).rejects.toMatchObject({
    code: 'invalid_input',
    message: `${name} is an object that cannot be sent. Give a file as a Blob`,
  })
  expect(await outbox.list()).toEqual([])
})

test('JSON with a uri or a pipe, and text that speaks of objects, are stored', async () => {
  const outbox = open()
  const bodies = [photo, { pipe: 'copper' }, '[object Object]', formWith('It shows [object Object]')]
  for (const body of bodies) await outbox.submit({ ...write, body })
  await outbox.submit({ ...write, headers: { 'content-type': 'application/vnd.api+json' }, body: photo })
  expect(await outbox.list()).toHaveLength(5)
})
