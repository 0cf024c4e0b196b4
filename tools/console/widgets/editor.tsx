import { defaultKeymap, history, historyKeymap, invertedEffects, isolateHistory } from '@codemirror/commands';
import { diff } from '@codemirror/merge';
import { search, searchKeymap } from '@codemirror/search';
import { Compartment, type Extension, type Line, StateEffect, type Text, Transaction } from '@codemirror/state';
import { Decoration, EditorView, keymap } from '@codemirror/view';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { SyntaxProblem } from '../../embedded/console/views.js';
import { t } from '../language.js';
import { codeView } from './highlighting.js';
import { Alert } from './messages.js';

export const MODIFIER_KEY = navigator.userAgent.includes('Mac') ? '⌘' : 'Ctrl+';

interface EditorProps {
  readonly text: string;
  /** The server's text on which `text` builds. */
  readonly base: string;
  readonly type: string;
  readonly readOnly: boolean;
  readonly takesFocus: boolean;
  readonly problem?: SyntaxProblem;
  /** With `base`, an undo or a redo has brought back a text that builds on another version. */
  readonly onEdit: (text: string, base?: string) => void;
  readonly onSave: () => void;
}

/** The text may have become shorter since it was checked. */
function lineOf(doc: Text, number: number): Line {
  return doc.line(Math.min(number, doc.lines));
}

function markLine(number: number): Extension {
  return EditorView.decorations.compute(['doc'], ({ doc }) =>
    Decoration.set(Decoration.line({ class: 'error-line' }).range(lineOf(doc, number).from)),
  );
}

/** The base is a part of the undo history. Otherwise, to undo a merge would revert the other edit with no conflict. */
const moveBase = StateEffect.define<{ from: string; to: string }>();
const undoBaseMoves = invertedEffects.of(({ effects }) =>
  effects.flatMap((effect) =>
    effect.is(moveBase) ? moveBase.of({ from: effect.value.to, to: effect.value.from }) : [],
  ),
);

/** Changes only what differs, so that the cursor and the scroll position stay. */
function showText(view: EditorView, text: string, effects: StateEffect<unknown>): void {
  const changes = diff(view.state.doc.toString(), text, { scanLimit: 500 }).map(({ fromA, toA, fromB, toB }) => ({
    from: fromA,
    to: toA,
    insert: text.slice(fromB, toB),
  }));
  if (changes.length === 0) return;
  view.dispatch({ changes, effects, annotations: [Transaction.remote.of(true), isolateHistory.of('full')] });
}

function goToProblem(view: EditorView, { line = 1, column = 1 }: SyntaxProblem): void {
  const { from, to } = lineOf(view.state.doc, line);
  view.dispatch({ selection: { anchor: Math.min(from + column - 1, to) }, scrollIntoView: true });
  view.focus();
}

/** Left to itself, Chromium gives the new text the colour of the old, by an inline style that our policy forbids. */
const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    if (inputType !== 'insertText' || !data || view.state.selection.main.empty || view.state.readOnly) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
    return true;
  },
});

/** Tab is not bound, so that it leaves the editor as it leaves any field. */
export function Editor(props: EditorProps) {
  const { text, base, type, readOnly, problem } = props;
  const shownBase = useRef(base);
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const settings = useRef(new Compartment()).current;
  const latest = useRef(props);
  latest.current = props;
  const label = t('content');

  useLayoutEffect(() => {
    const save = (): boolean => {
      latest.current.onSave();
      return true;
    };
    const reportEdits = EditorView.updateListener.of(({ docChanged, transactions, state }) => {
      const isTyped = docChanged && !transactions.some((one) => one.annotation(Transaction.remote));
      if (!isTyped) return;
      const move = transactions.flatMap(({ effects }) => effects).findLast((effect) => effect.is(moveBase));
      latest.current.onEdit(state.doc.toString(), move?.value.to);
    });
    const keys = keymap.of([{ key: 'Mod-s', run: save }, ...defaultKeymap, ...historyKeymap, ...searchKeymap]);
    const extensions = [
      history(),
      undoBaseMoves,
      search({ top: true }),
      keys,
      typeOverSelection,
      reportEdits,
      settings.of(codeView(type, label, readOnly)),
    ];
    const editor = new EditorView({ parent: parent.current!, doc: text, extensions });
    view.current = editor;
    if (props.takesFocus) editor.focus();
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    showText(view.current!, text, moveBase.of({ from: shownBase.current, to: base }));
    shownBase.current = base;
  }, [text, base]);

  useLayoutEffect(() => {
    const extensions = [codeView(type, label, readOnly), problem?.line ? markLine(problem.line) : []];
    view.current!.dispatch({ effects: settings.reconfigure(extensions) });
  }, [type, readOnly, problem?.line, label]);

  return (
    <>
      <div class="code" ref={parent} />
      {problem && (
        <Alert>
          <span class="grow">{problem.message}</span>
          {problem.line && (
            <button onClick={() => goToProblem(view.current!, problem)}>{t('goToLine', problem.line)}</button>
          )}
        </Alert>
      )}
    </>
  );
}
