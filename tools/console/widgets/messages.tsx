import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { type ApiError, Status } from '../api.js';
import { t, type Word } from '../language.js';

const NOTICE_MS = 4000;

const FAILURES: Record<number, Word> = {
  [Status.noAnswer]: 'unreachable',
  [Status.notLoggedIn]: 'wrongLogin',
  [Status.forbidden]: 'forbidden',
  [Status.conflict]: 'changedMeanwhile',
};

export function Alert({ children, tone = 'bad' }: { children: ComponentChildren; tone?: 'bad' | 'warn' }) {
  return (
    <p class={`alert ${tone}`} role="alert">
      {children}
    </p>
  );
}

export function Failure({ error }: { error?: ApiError }) {
  if (!error) return null;
  const { reason, subject = error.message } = error.failure;
  const word = error.isWrite ? 'unconfirmed' : (reason ?? FAILURES[error.status] ?? 'refused');
  return <Alert>{t(word, subject)}</Alert>;
}

/** The top of the page reports an outage and asks for a login, so the views need not. */
export function LoadFailure({ error }: { error?: ApiError }) {
  const isReported = error?.status === Status.noAnswer || error?.status === Status.notLoggedIn;
  return isReported ? null : <Failure error={error} />;
}

export function Empty({ word }: { word: Word }) {
  return <p class="empty">{t(word)}</p>;
}

export type Tone = '' | 'good' | 'warn' | 'bad';

export function Badge({ word, tone = '' }: { word: Word; tone?: Tone }) {
  return <span class={`badge ${tone}`}>{t(word)}</span>;
}

let showNotice: ((notice: { word: Word }) => void) | undefined;

/** Says for a moment that something has worked. */
export function notify(word: Word): void {
  showNotice?.({ word });
}

export function Notices() {
  const [notice, setNotice] = useState<{ word: Word }>();
  showNotice = setNotice;
  useLayoutEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <p class="notice" role="status">
      {notice && t(notice.word)}
    </p>
  );
}
