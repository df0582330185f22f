import { initTRPC, TRPCError } from '@trpc/server'
import { fetchRequestHandler } from '@trpc/server/adapters/fetch'
import { z } from 'zod'
import type { Tables } from './tables.js'

export function trpcServer(tables: Tables, transformer?, responseMeta?) {
  const { router, procedure } = initTRPC.create({ transformer })
  const app = router({
    note: {
      list: procedure.query(() => tables.notes),
      create: procedure
        .input(z.strictObject({ title: z.string(), due: z.date().optional() }))
        .mutation(({ input }) => {
          if (tables.isSignedOut) throw new TRPCError({ code: 'UNAUTHORIZED' })
          if (!input.title) throw new TRPCError({ code: 'BAD_REQUEST', message: 'A note needs a title' })
          const note = tables.insert('notes', input)
          if (input.title === 'Slow') throw new TRPCError({ code: 'TIMEOUT' })
          return note
        }),
      rename: procedure
        .input(z.object({ id: z.number(), title: z.string() }))
        .mutation(({ input: { id, title } }) => tables.update('notes', id, { title })),
      comment: procedure
        .input(z.object({ noteId: z.number(), text: z.string() }))
        .mutation(({ input: { noteId, text } }) => tables.insert('comments', { note_id: noteId, text })),
    },
    plan: procedure.input(z.any()).mutation(({ input }) => tables.insert('notes', { input })),
    fail: procedure.input(z.any()).mutation(({ input: code }) => Promise.reject(new TRPCError({ code }))),
    signIn: procedure.input(z.object({ password: z.string() })).mutation(() => true),
  })
  return (req: Request) =>
    fetchRequestHandler({ endpoint: '/trpc', req, router: app, allowMethodOverride: true, responseMeta })
}
