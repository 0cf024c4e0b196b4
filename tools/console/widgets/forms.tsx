import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ApiError } from '../api.js';
import { t, type Word } from '../language.js';

/** Runs what a button starts, one run at a time, and keeps its failure for display. */
export function useAction() {
  const [error, setError] = useState<ApiError>();
  const isRunning = useRef(false);
  const run = (action: () => Promise<unknown>): void => {
    if (isRunning.current) return;
    isRunning.current = true;
    setError(undefined);
    void action()
      .catch(setError)
      .finally(() => (isRunning.current = false));
  };
  return { run, error };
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
  readonly class?: string;
  readonly autofocus?: boolean;
  readonly onClick: () => void;
}

export function Button({ word, isOff, onClick, ...attributes }: ButtonProps) {
  return (
    <button type="button" aria-disabled={isOff} onClick={isOff ? undefined : onClick} {...attributes}>
      {t(word)}
    </button>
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
