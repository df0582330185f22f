import './styles.css'
import { QueryClientProvider } from '@tanstack/react-query'
import { defineElements } from 'holdpost/ui'
import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { App } from './components/app.js'
import { restoreFaults } from './faults.js'
import { queryClient } from './reads.js'

const container = document.getElementById('root') as HTMLElement

function showFailure(error: unknown): void {
  reportError(error)
  container.textContent = `The workbench stopped: ${error instanceof Error ? error.message : error}`
}

async function start(): Promise<void> {
  await restoreFaults()
  defineElements()
  createRoot(container, { onUncaughtError: showFailure }).render(
    <StrictMode>
      <QueryClientProvider client={queryClient}>
        <App />
      </QueryClientProvider>
    </StrictMode>,
  )
  navigator.serviceWorker?.register('/service-worker.js').catch(reportError)
}

start().catch(showFailure)
