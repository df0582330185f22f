import { type ReactNode, useEffect, useState } from 'react'
import { LANGUAGES, preferredLanguage, rememberLanguage, StringsContext } from '../strings/index.js'
import { Header } from './header.js'
import { Workspace } from './workspace.js'

export function App(): ReactNode {
  const [language, setLanguage] = useState(preferredLanguage)
  const strings = LANGUAGES[language]
  useEffect(() => {
    document.documentElement.lang = strings.ui.locale
    document.title = strings.workbench
  }, [strings])

  return (
    <StringsContext value={strings}>
      <Header
        language={language}
        onLanguage={(chosen) => {
          rememberLanguage(chosen)
          setLanguage(chosen)
        }}
      />
      <Workspace />
    </StringsContext>
  )
}
