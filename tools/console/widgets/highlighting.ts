import { HighlightStyle, StreamLanguage, type StreamParser, syntaxHighlighting } from '@codemirror/language';
import { json } from '@codemirror/legacy-modes/mode/javascript';
import { properties } from '@codemirror/legacy-modes/mode/properties';
import { toml } from '@codemirror/legacy-modes/mode/toml';
import { html, xml } from '@codemirror/legacy-modes/mode/xml';
import { yaml } from '@codemirror/legacy-modes/mode/yaml';
import { EditorState, type Extension } from '@codemirror/state';
import { EditorView, highlightSpecialChars, lineNumbers } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { NONCE } from '../api.js';
import { language } from '../language.js';
import { CHINESE_EDITOR_PHRASES } from '../words.js';

/** Without the table, a JSON key looks like any other string. */
const jsonWithKeys = { ...json, tokenTable: { property: tags.propertyName } };
const MODES: Record<string, StreamParser<unknown>> = { yaml, json: jsonWithKeys, properties, toml, xml, html };
const LANGUAGES = new Map(Object.entries(MODES).map(([type, mode]) => [type, StreamLanguage.define(mode)]));

const COMMON: Extension = [
  EditorView.cspNonce.of(NONCE),
  EditorView.lineWrapping,
  lineNumbers(),
  // Spaces that a web page or a Chinese keyboard puts in, and that parsers do not take for spaces.
  highlightSpecialChars({ addSpecialChars: /[\u00a0\u3000]/ }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: [tags.atom, tags.propertyName, tags.tagName, tags.definition(tags.variableName)], class: 'code-key' },
      { tag: [tags.string, tags.quote], class: 'code-string' },
      { tag: [tags.number, tags.keyword, tags.bool], class: 'code-number' },
      { tag: [tags.comment, tags.meta], class: 'code-comment' },
    ]),
  ),
];

/** What the editor and the diff share. */
export function codeView(type: string, label: string, readOnly: boolean): Extension {
  return [
    COMMON,
    LANGUAGES.get(type) ?? [],
    EditorState.readOnly.of(readOnly),
    EditorState.phrases.of(language() === 'en' ? {} : CHINESE_EDITOR_PHRASES),
    EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
  ];
}
