/** The defaults follow the page's `color-scheme`. Each `--holdpost-*` variable overrides one. */
export const STYLES = `
:host {
  --_text: var(--holdpost-text, light-dark(#1c2430, #e6eaf0));
  --_muted: var(--holdpost-muted, light-dark(#566173, #a3adbd));
  --_surface: var(--holdpost-surface, light-dark(#ffffff, #1a202a));
  --_border: var(--holdpost-border, light-dark(#d9dee6, #364050));
  --_accent: var(--holdpost-accent, light-dark(#1f56c4, #8db4ff));
  --_success: var(--holdpost-success, light-dark(#14663a, #74d69e));
  --_warning: var(--holdpost-warning, light-dark(#7d4e00, #f0c060));
  --_danger: var(--holdpost-danger, light-dark(#ab2020, #ff9d97));
  --_radius: var(--holdpost-radius, 8px);
  display: block;
  color: var(--_text);
  font: var(--holdpost-font, inherit);
}
:host(holdpost-status) { display: inline-block; }
:host(holdpost-review) { display: contents; }
:host([hidden]), [hidden] { display: none !important; }
* { box-sizing: border-box; }
h2, h3, h4, p, ul, dl, dd, blockquote { margin: 0; padding: 0; overflow-wrap: anywhere; }
h2 { font-size: 1.1em; }
h3 { font-size: 0.9em; }
:focus-visible { outline: 2px solid var(--_accent); outline-offset: 1px; }
:is(h2, h3):focus-visible { outline: none; }

.unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }
.note, .detail, dt { color: var(--_muted); font-size: 0.85em; }
.top { display: flex; flex-wrap: wrap; gap: 0.4em 0.75em; align-items: center; justify-content: space-between; }
.actions { display: flex; flex-wrap: wrap; gap: 0.5em; margin-top: 0.6em; }
.message:not(:empty) { margin-top: 0.6em; font-size: 0.9em; }

.warning { color: var(--_warning); font-size: 0.85em; font-weight: 600; }
.problem { margin-top: 0.8em; padding-inline-start: 0.7em; border-inline-start: 3px solid var(--_danger); }
.alike { display: flex; flex-wrap: wrap; gap: 0.4em 0.6em; align-items: center; padding: 0.5em 3px; }
.alike:first-child { border-top: 1px solid var(--_border); }
.panel > p.note:not(:empty) { margin-top: 0.4em; }
.panel > div > p.note:not(:empty) { margin-bottom: 0.4em; }
li > .progress { grid-column: 1 / -1; margin: 0; }
.alike > span { flex: 1 1 14em; }
summary { cursor: pointer; }

.chip {
  --_tone: var(--_muted);
  display: inline-block; padding: 0.15em 0.7em; border-radius: 1em; font-size: 0.8em; font-weight: 600;
  color: var(--_tone); background: color-mix(in srgb, var(--_tone) 11%, var(--_surface));
}
.chip[data-tone=success] { --_tone: var(--_success); }
.chip[data-tone=warning] { --_tone: var(--_warning); }
.chip[data-tone=danger] { --_tone: var(--_danger); }

button {
  min-height: 2.3em; padding: 0.25em 0.85em; font: inherit; font-size: 0.9em; cursor: pointer;
  color: inherit; background: var(--_surface); border: 1px solid var(--_border); border-radius: var(--_radius);
}
button:hover { border-color: var(--_accent); }
button[aria-disabled=true] { opacity: 0.55; cursor: default; border-color: var(--_border); }
button:is([part~=review], [part~=use-edited], [part~=both], [part~=approve]) {
  color: var(--_surface); background: var(--_accent); border-color: var(--_accent);
}
button:is([part~=mine], [part~=theirs], [part~=arrived], [part~=this-one], [part~=confirm]) { color: var(--_accent); border-color: currentColor; font-weight: 600; }
button:is([part~=later], [part~=back], [part~=keep]) { margin-inline-end: auto; }
button[part~=more] { margin-top: 0.6em; }

.panel {
  position: relative; padding: 1em; background: var(--_surface);
  border: 1px solid var(--_border); border-radius: var(--_radius);
}
.panel > div > h3 { margin: 1.1em 0 0.3em; }
.progress { display: grid; margin-top: 0.8em; font-size: 0.85em; }
progress { width: 100%; accent-color: var(--_accent); }
ul { list-style: none; max-height: var(--holdpost-list-height, 20em); overflow-y: auto; }
li {
  display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0.2em 0.6em; align-items: center;
  padding: 0.5em 3px; border-top: 1px solid var(--_border);
}
li > :is(.chip, button) { justify-self: end; }
li > button { min-height: 1.9em; padding-block: 0; }
li[part=receipt] > .detail { grid-column: 1 / -1; }
.label { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
[data-number]::before { content: attr(data-number); margin-inline-end: 0.5em; color: var(--_muted); font-size: 0.85em; }
.detail { overflow-wrap: anywhere; }
li[part=receipt] > .detail { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 3; overflow: hidden; }
ul[part=proposals] { max-height: none; margin-top: 0.6em; }
li[part=proposal] { grid-template-columns: minmax(0, 1fr); padding-block: 0.8em; }
li[part=proposal] h3 { font-size: 1em; }
li[part=proposal] .actions { justify-content: end; }
h4 { font-size: 0.9em; }
.names { max-height: none; margin-top: 0.3em; padding-inline-start: 1.4em; list-style: disc; }
.names > li { display: list-item; padding: 0.1em 0; border: 0; }

dialog {
  width: min(62em, 100vw - 1em); max-width: none; max-height: none; padding: 0; color: inherit;
  background: var(--_surface); border: 1px solid var(--_border); border-radius: var(--_radius);
  box-shadow: 0 1em 3em #0004;
}
dialog.narrow { width: min(32em, 100vw - 1em); }
dialog::backdrop { background: #0b101899; }
.form { display: flex; flex-direction: column; max-height: calc(100dvh - 2em); }
.body { display: grid; grid-auto-rows: max-content; gap: 0.5em; padding: 1.2em; overflow-y: auto; overflow-wrap: anywhere; }
.body h2 { font-size: 1.25em; }
.foot { padding: 0.2em 1.2em 0.8em; border-top: 1px solid var(--_border); }
blockquote {
  padding-inline-start: 0.7em; border-inline-start: 3px solid var(--_border); color: var(--_muted); white-space: pre-wrap;
}
.waiting { min-height: 1lh; font-size: 0.85em; font-weight: 600; }
.body:has(.candidates) > :is(#help, .waiting) { display: none; }
.actions > .note { flex-basis: 100%; }
.actions > [part=consequence] { flex-basis: 100%; outline: none; }
.files { display: flex; flex-wrap: wrap; gap: 1em; min-height: 15em; }
.file { display: grid; gap: 0.4em; justify-items: start; align-content: start; }
canvas { height: 10em; max-width: 100%; object-fit: scale-down; }
.fields { display: contents; }
.candidates { max-height: none; }
li[part=candidate] dl { grid-template-columns: repeat(auto-fit, minmax(6em, 1fr)); font-size: 0.9em; }
li[part=candidate] dd { max-height: 4lh; overflow: hidden; white-space: pre-wrap; }
.field { display: grid; gap: 0.4em; margin-top: 0.8em; }
.field .top { justify-content: start; }
.field h3 { font-size: 1em; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(13em, 1fr)); gap: 0.4em 0.75em; }
dl > div { display: grid; grid-template: auto 1fr / minmax(0, 1fr); gap: 0.15em; }
.value, textarea, select { padding: 0.5em 0.65em; border: 1px solid var(--_border); border-radius: var(--_radius); }
.value {
  position: relative; height: 100%; max-height: 14em; overflow-y: auto; white-space: pre-wrap;
  border-color: transparent; background: color-mix(in srgb, var(--_muted) 9%, var(--_surface));
}
mark { color: inherit; background: color-mix(in srgb, var(--_accent) 18%, transparent); }
textarea, select {
  display: block; width: 100%; margin-top: 0.3em; font: inherit; color: inherit; resize: vertical;
  background: var(--_surface); border-color: var(--_accent);
}
textarea:invalid { border-color: var(--_danger); }
@media (any-pointer: coarse) {
  :is(button, li > button, select) { min-width: 44px; min-height: 44px; }
  summary { min-height: 44px; align-content: center; }
}
@media (max-width: 30em) {
  .foot button { flex: 1 1 40%; margin: 0; }
}
`
