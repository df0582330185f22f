import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { root } from './run.mjs'

export const downloadFolder = join(root, '.cache', 'browsers')

const DEBIAN_POSTGRES = '/usr/lib/postgresql'

/**
 * What the full suite needs beside Node. `download` is the browser's name in Puppeteer's installer.
 * `isComplete` tells whether a program that was found has the modules that the tests load.
 */
export const PROGRAMS = {
  chromium: {
    title: 'Chromium',
    setting: 'HOLDPOST_CHROMIUM',
    commands: ['chromium', 'chromium-browser', 'google-chrome'],
    debian: ['chromium'],
    // For Linux on Arm, the installer would fetch an x86 build.
    download: process.platform === 'linux' && process.arch !== 'x64' ? undefined : 'chrome',
  },
  firefox: {
    title: 'Firefox',
    setting: 'HOLDPOST_FIREFOX',
    commands: ['firefox-esr', 'firefox'],
    debian: ['firefox-esr'],
    download: 'firefox',
  },
  webkit: {
    title: "WebKitGTK's driver",
    setting: 'HOLDPOST_WEBKIT_DRIVER',
    commands: ['WebKitWebDriver'],
    debian: ['webkit2gtk-driver'],
  },
  xvfb: {
    title: 'Xvfb',
    setting: 'HOLDPOST_XVFB_RUN',
    commands: ['xvfb-run'],
    debian: ['xvfb', 'xauth'],
  },
  postgres: {
    title: 'PostgreSQL',
    setting: 'POSTGRES_BIN',
    settingIsFolder: true,
    commands: ['initdb'],
    debian: ['postgresql'],
    // Debian keeps the server's programs off PATH. The newest version comes first.
    folders: () =>
      existsSync(DEBIAN_POSTGRES)
        ? readdirSync(DEBIAN_POSTGRES)
            .sort((a, b) => Number(b) - Number(a))
            .map((version) => join(DEBIAN_POSTGRES, version, 'bin'))
        : [],
  },
  pgbouncer: {
    title: 'PgBouncer',
    setting: 'HOLDPOST_PGBOUNCER',
    commands: ['pgbouncer'],
    debian: ['pgbouncer'],
    folders: () => ['/usr/sbin'],
  },
  nginx: {
    title: 'nginx',
    setting: 'HOLDPOST_NGINX',
    commands: ['nginx'],
    debian: ['nginx'],
    folders: () => ['/usr/sbin'],
  },
  apache: {
    title: 'Apache',
    setting: 'HOLDPOST_APACHE',
    commands: ['apache2'],
    debian: ['apache2-bin'],
    folders: () => ['/usr/sbin'],
  },
  php: {
    title: 'PHP-FPM with SQLite',
    setting: 'HOLDPOST_PHP_FPM',
    // As Debian 12 and 13, and Ubuntu 24.04, name it.
    commands: ['php-fpm', 'php-fpm8.2', 'php-fpm8.3', 'php-fpm8.4'],
    debian: ['php-fpm', 'php-sqlite3'],
    folders: () => ['/usr/sbin'],
    isComplete: (path) => String(spawnSync(path, ['-m']).stdout).includes('pdo_sqlite'),
  },
  django: {
    title: 'Python with Django, its REST framework, psycopg2 and Gunicorn',
    setting: 'HOLDPOST_PYTHON',
    commands: ['python3'],
    debian: ['python3-django', 'python3-djangorestframework', 'python3-psycopg2', 'python3-gunicorn'],
    folders: () => ['/usr/bin'],
    isComplete: (path) =>
      spawnSync(path, ['-c', 'import django, rest_framework, psycopg2, gunicorn']).status === 0,
  },
  rails: {
    title: 'Ruby with Rails, SQLite and Puma',
    setting: 'HOLDPOST_RUBY',
    commands: ['ruby'],
    // The package `rails` also brings webpack, which installs only beside Debian's own Node.
    debian: ['ruby-railties', 'ruby-activerecord', 'ruby-sqlite3', 'puma'],
    folders: () => ['/usr/bin'],
    isComplete: (path) =>
      spawnSync(path, ['-e', '%w[railties activerecord sqlite3 puma].each { gem _1 }']).status === 0,
  },
}

export function findOnPath(commands, otherFolders = [], isComplete = () => true) {
  const folders = [...(process.env.PATH ?? '').split(delimiter), ...otherFolders]
  const paths = commands.flatMap((command) => folders.map((folder) => join(folder, command)))
  return paths.find((path) => existsSync(path) && isComplete(path))
}

/** The program's path: from its setting, else from PATH, else from an earlier download. */
export function findProgram(name) {
  const { setting, settingIsFolder, commands, folders, isComplete, download } = PROGRAMS[name]
  const chosen = process.env[setting] && join(process.env[setting], settingIsFolder ? commands[0] : '')
  if (chosen && !existsSync(chosen)) throw new Error(`${setting} leads to ${chosen}, which does not exist.`)
  return chosen || (findOnPath(commands, folders?.(), isComplete) ?? (download && findDownload(download)))
}

function findDownload(browser) {
  const note = join(downloadFolder, `${browser}.path`)
  const path = existsSync(note) && readFileSync(note, 'utf8')
  return path && existsSync(path) ? path : undefined
}

export function describeMissing(name) {
  const { title, setting, settingIsFolder, commands, debian } = PROGRAMS[name]
  return `${title} is missing. Install it (on Debian: apt-get install ${debian.join(' ')}), or set ${setting} to the ${settingIsFolder ? 'folder' : 'path'} of ${commands[0]}.`
}

export function requireProgram(name) {
  const path = findProgram(name)
  if (!path) throw new Error(describeMissing(name))
  return path
}
