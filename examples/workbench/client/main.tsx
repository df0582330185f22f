import './styles.css'
import { defineElements } from 'holdpost/ui'
import { StrictMode } from 'react'
import { createRoot } from 'react-dom/client'
import { App } from './components/app.js'
import { restoreFaults } from './faults.js'
import { startFollowUps } from './follow-ups.js'

const container = document.getElementById('root') as HTMLElement

function showFailure(error: unknown): void {
  reportError(error)
  container.textContent = `The workbench stopped: ${error instanceof Error ? error.message : error}`
}

async function start(): Promise<void> {
  startFollowUps()
  await restoreFaults()
  defineElements()
  createRoot(container, { onUncaughtError: showFailure }).render(
    <StrictMode>
      <App />
    </StrictMode>,
  )
  navigator.serviceWorker?.register('/service-worker.js').catch(reportError)
}

start().catch(showFailure)
