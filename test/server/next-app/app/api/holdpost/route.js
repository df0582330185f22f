import { dispatchTo } from 'holdpost/server'
import { holdpost } from '../../../holdpost'
import * as notes from '../notes/[id]/route'
import '../photos/route'

const endpoint = holdpost.endpoint(
  dispatchTo({
    'PUT /api/notes/:id': notes.PUT,
    'PATCH /api/notes/:id': notes.PATCH,
    'DELETE /api/notes/:id': notes.DELETE,
  }),
)

export { endpoint as GET, endpoint as POST }
