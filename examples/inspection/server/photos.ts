import { Router } from 'express'
import type { ExpressHoldpost } from 'holdpost/server/express'
import type { PostgresTx } from 'holdpost/server/postgres'
import type { Pool } from 'pg'
import { MAX_PHOTO_BYTES, PHOTO_TYPES } from '../shared.js'
import { toId } from './input.js'

export function photoRoutes(holdpost: ExpressHoldpost<PostgresTx>, pool: Pool): Router {
  // The bytes go in the database, so a photo and its receipt commit together.
  const attach = holdpost.wrap(
    'POST /api/inspections/:id/photos',
    async (request, { tx, user, params }) => {
      const type = request.is(PHOTO_TYPES)
      if (!type) return { status: 415, json: { detail: 'A photo must be a JPEG, a PNG or a WebP.' } }
      const { rows } = await tx.query(
        `INSERT INTO photos (inspection_id, type, bytes)
         SELECT id, $3, $4 FROM inspections WHERE id = $1 AND owner = $2 RETURNING id`,
        [toId(params.id), user, type, request.body],
      )
      if (!rows[0]) return { status: 404, json: { detail: 'There is no such inspection.' } }
      return { status: 201, json: { id: rows[0].id } }
    },
    { bodyBytes: MAX_PHOTO_BYTES },
  )

  return Router()
    .post('/api/inspections/:id/photos', attach)
    .get('/api/photos/:id', async (request, response) => {
      const { rows } = await pool.query<{ type: string; bytes: Buffer }>(
        `SELECT type, bytes FROM photos JOIN inspections ON inspections.id = inspection_id
         WHERE photos.id = $1 AND owner = $2`,
        [toId(request.params.id), response.locals.user],
      )
      if (!rows[0]) {
        response.sendStatus(404)
        return
      }
      response.set({ 'Cache-Control': 'private, max-age=31536000', Vary: 'Cookie' })
      response.type(rows[0].type).send(rows[0].bytes)
    })
}
