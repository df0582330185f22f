const TABLE = 'writes'
const PAGE_ROWS = 100

const resultOf = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result)
    request.onerror = () => reject(request.error)
  })

export async function open() {
  const opening = indexedDB.open('floor')
  opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE, { autoIncrement: true })
  const database = await resultOf(opening)
  const read = () => database.transaction(TABLE).objectStore(TABLE)

  const submitAll = (writes) =>
    new Promise((resolve, reject) => {
      const transaction = database.transaction(TABLE, 'readwrite', { durability: 'strict' })
      const table = transaction.objectStore(TABLE)
      for (const { id, body } of writes) table.put({ id, body: JSON.stringify(body) })
      transaction.oncomplete = resolve
      transaction.onabort = () => reject(transaction.error)
      transaction.commit()
    })

  return {
    submit: (write) => submitAll([write]),
    submitAll,
    queued: () => resultOf(read().count()),
    readPage: async () => (await resultOf(read().getAll(null, PAGE_ROWS))).length,
  }
}
