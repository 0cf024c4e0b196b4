import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { language, t, type Word } from '../language.js';
import { Empty } from './messages.js';

const PAGE_SIZE = 100;

/** The start of a long list, and a button that shows more of it. */
export function usePaged<T>(items: readonly T[]) {
  const [count, setCount] = useState(PAGE_SIZE);
  const more = items.length > count && (
    <button class="more" onClick={() => setCount(count * 2)}>
      {t('showMore', `${count} / ${items.length}`)}
    </button>
  );
  return [items.slice(0, count), more] as const;
}

interface TableProps<T> {
  readonly columns: readonly Word[];
  readonly items: readonly T[];
  readonly empty: Word;
  readonly row: (item: T) => ComponentChildren;
}

export function Table<T>({ columns, items, empty, row }: TableProps<T>) {
  const [shown, more] = usePaged(items);
  if (shown.length === 0) return <Empty word={empty} />;
  // In a narrow window a row is a card, and the style sheet puts these names above its cells.
  const labels = Object.fromEntries(columns.map((word, index) => [`--label-${index + 1}`, JSON.stringify(t(word))]));
  return (
    <div class="table scroll" tabIndex={columns.includes('actions') ? undefined : 0}>
      <table style={labels}>
        <thead>
          <tr>
            {columns.map((word) => (
              <th class={word === 'actions' ? 'actions' : ''}>{t(word)}</th>
            ))}
          </tr>
        </thead>
        <tbody>{shown.map(row)}</tbody>
      </table>
      {more}
    </div>
  );
}

export function Version({ md5 }: { md5: string }) {
  return <code title={md5}>{md5.slice(0, 8) || '–'}</code>;
}

export function Time({ at }: { at: number }) {
  return <>{new Date(at).toLocaleString(language())}</>;
}
