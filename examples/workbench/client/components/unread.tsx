import type { ReactNode } from 'react'

interface Props {
  read: { source: string; error?: Error }
  children: ReactNode
}

/** Says that nothing is known of a list, which would otherwise look empty. */
export function Unread({ read, children }: Props): ReactNode {
  return read.source === 'none' && read.error && <p className="note unread">{children}</p>
}
