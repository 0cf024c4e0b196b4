import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type ApiError, recoveryWatchers, Status } from '../api.js';
import { t, type Word } from '../language.js';

/** Runs what a button starts, one run at a time, and keeps its failure for display. */
export function useAction() {
  const [error, setError] = useState<ApiError>();
  const [isBusy, setBusy] = useState(false);
  // The state is one render late for a second key press.
  const isRunning = useRef(false);
  useLayoutEffect(() => {
    const forgetOutage = (): void => setError((last) => (last?.status === Status.noAnswer ? undefined : last));
    recoveryWatchers.add(forgetOutage);
    return () => void recoveryWatchers.delete(forgetOutage);
  }, []);
  const run = (action: () => Promise<unknown>): void => {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    setError(undefined);
    void action()
      .catch(setError)
      .finally(() => {
        isRunning.current = false;
        setBusy(false);
      });
  };
  return { run, error, isBusy };
}

export function onSubmit(handle: (field: (name: string) => string) => void) {
  return (event: Event): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    handle((name) => form.get(name) as string);
  };
}

interface FieldProps {
  readonly word: Word;
  readonly takesFocus?: boolean;
  readonly required?: boolean;
  readonly type?: 'password';
  readonly autocomplete?: string;
  readonly placeholder?: string;
  readonly defaultValue?: string;
  readonly pattern?: string;
}

export function Field({ word, takesFocus, ...attributes }: FieldProps) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (takesFocus) input.current!.focus();
  }, []);
  return (
    <label class="field">
      {t(word)}
      <input ref={input} name={word} required autocomplete="off" spellcheck={false} {...(attributes as object)} />
    </label>
  );
}

interface ButtonProps {
  readonly word: Word;
  /** Unlike a disabled button it keeps the focus, so a keyboard user does not lose their place after pressing it. */
  readonly isOff?: boolean;
  readonly isBusy?: boolean;
  readonly class?: string;
  readonly autofocus?: boolean;
  readonly 'aria-label'?: string;
  /** Without it, the button submits its form. */
  readonly onClick?: () => void;
}

/** A double click or a held key is one press. The second would meet another button, such as the opposite of the first. */
export function Button({ word, isOff, isBusy, onClick, ...attributes }: ButtonProps) {
  return (
    <button
      type={onClick ? 'button' : 'submit'}
      aria-disabled={isOff || isBusy}
      aria-busy={isBusy}
      onClick={(event) => (isOff || isBusy || event.detail > 1 ? event.preventDefault() : onClick?.())}
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
      {...attributes}
    >
      {t(word)}
    </button>
  );
}

export function Checkbox(props: { word: Word; isChecked: boolean; onChange: (isChecked: boolean) => void }) {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={props.isChecked}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
      {t(props.word)}
    </label>
  );
}

/** The browser's own dialog keeps the focus inside, closes on Escape, and then gives the focus back. */
export function Dialog(props: { title: string; isWide?: boolean; onClose: () => void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    return () => element.close();
  }, []);
  return (
    <dialog ref={dialog} class={props.isWide ? 'wide' : ''} aria-label={props.title} onCancel={props.onClose}>
      <h2>{props.title}</h2>
      {props.children}
    </dialog>
  );
}
