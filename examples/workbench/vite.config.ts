import { fileURLToPath } from 'node:url'
import { defineConfig, type Plugin } from 'vite'

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url))

/** Tells the service worker what to keep. The names hold hashes, so each build installs a new worker. */
function listShellFiles(): Plugin {
  return {
    name: 'list-shell-files',
    generateBundle(_options, bundle) {
      const worker = bundle['service-worker.js']
      if (worker?.type !== 'chunk') throw new Error('The build has no service worker.')
      const assets = Object.keys(bundle).filter((name) => name.startsWith('assets/'))
      worker.code = `const ASSETS = ${JSON.stringify(assets.map((name) => `/${name}`))};\n${worker.code}`
    },
  }
}

/** `vite build` makes the page, and `vite build --ssr` the server. */
export default defineConfig(({ isSsrBuild }) =>
  isSsrBuild
    ? {
        root: here('.'),
        build: { outDir: 'dist/server', rolldownOptions: { input: here('server/main.ts') } },
      }
    : {
        root: here('.'),
        plugins: [listShellFiles()],
        build: {
          outDir: 'dist/client',
          rolldownOptions: {
            input: { page: here('index.html'), worker: here('client/service-worker.ts') },
            // TanStack Query's files say "use client", which means nothing without server components.
            onLog: (level, log, print) => {
              if (log.code !== 'MODULE_LEVEL_DIRECTIVE') print(level, log)
            },
            output: {
              entryFileNames: ({ name }) =>
                name === 'worker' ? 'service-worker.js' : 'assets/[name]-[hash].js',
            },
          },
        },
      },
)
