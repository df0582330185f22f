import { AUTHORIZATION } from '../workload.mjs'

export const HEADERS = { Authorization: AUTHORIZATION, 'Content-Type': 'application/json' }

export const documentUrl = (id) => `/api/documents/${id}`

/** The usual fetch wrapper of an app: JSON both ways, and an error for any answer but 2xx. */
export async function sendJson(method, url, body, headers) {
  const response = await fetch(url, {
    method,
    headers: { ...HEADERS, ...headers },
    body: JSON.stringify(body),
  })
  if (!response.ok) throw new Error(`The request failed with status ${response.status}`)
  return response.json()
}
