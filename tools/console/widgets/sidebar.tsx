import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { t, type Word } from '../language.js';
import { linkTo, type Route } from '../route.js';
import { compareNames } from '../text.js';
import { Empty } from './messages.js';
import { Search } from './search.js';

const ROWS_PER_PAGE_KEY = 20;

export interface Entry {
  readonly group?: string;
  readonly name: string;
  readonly isAbsent?: boolean;
  /** The tab to open. By default the one that is open stays. */
  readonly tab?: string;
  /** Beside the name. */
  readonly note?: ComponentChildren;
  /** Below the name. */
  readonly excerpt?: string;
}

interface SidebarProps {
  readonly title: Word;
  readonly route: Route;
  /** Absent until the server has answered. */
  readonly entries?: readonly Entry[];
  readonly empty: Word;
  readonly searchWord?: Word;
  readonly search: string;
  readonly onSearch: (text: string) => void;
  readonly children?: ComponentChildren;
}

/** The list is one stop for the Tab key. Other keys move inside it, and between it and the search field. */
function moveFocus(event: KeyboardEvent): void {
  const stops = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>('[type=search], a')];
  const index = stops.indexOf(event.target as HTMLElement);
  if (index < 0 || event.isComposing) return;
  if (index === 0 && event.key === 'Enter') return stops[1]?.click();
  const last = stops.length - 1;
  const fromSearch: Record<string, number> = { ArrowDown: Math.min(last, 1) };
  const fromList: Record<string, number> = {
    ArrowDown: Math.min(last, index + 1),
    ArrowUp: index - 1,
    PageDown: Math.min(last, index + ROWS_PER_PAGE_KEY),
    PageUp: Math.max(1, index - ROWS_PER_PAGE_KEY),
    Home: 1,
    End: last,
  };
  const target = (index === 0 ? fromSearch : fromList)[event.key];
  if (target === undefined) return;
  event.preventDefault();
  stops[target]!.focus();
}

/** A list to choose from, under the names of its groups, with a search. */
export function Sidebar({ title, route, entries, empty, searchWord, search, onSearch, children }: SidebarProps) {
  const sorted = (entries ?? []).toSorted(
    (a, b) => compareNames(a.group ?? '', b.group ?? '') || compareNames(a.name, b.name),
  );
  const chosen = sorted.find(({ group, name }) => group === route.group && name === route.name);
  const groups = new Map<string | undefined, Entry[]>(sorted.map(({ group }) => [group, []]));
  for (const entry of sorted) groups.get(entry.group)!.push(entry);

  const list = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    list.current!.querySelector('[aria-current=true]')?.scrollIntoView({ block: 'nearest' });
  }, [chosen?.group, chosen?.name]);

  return (
    <aside onKeyDown={moveFocus}>
      <Search word={searchWord} value={search} onSearch={onSearch} />
      {children}
      {entries?.length === 0 && <Empty word={search ? 'noMatch' : empty} />}
      <nav ref={list} class="list scroll" aria-label={t(title)}>
        {Array.from(groups, ([group, members]) => (
          <section key={group}>
            {group && (
              <h2>
                <span>{group}</span> {members.length}
              </h2>
            )}
            {members.map((entry) => (
              <a
                key={entry.name}
                href={linkTo({ ...route, group, name: entry.name, tab: entry.tab ?? route.tab })}
                class={entry.isAbsent ? 'absent' : ''}
                aria-current={entry === chosen}
                tabIndex={entry === (chosen ?? sorted[0]) ? 0 : -1}
              >
                <span title={entry.name}>{entry.name}</span> <div>{entry.note}</div>
                {entry.excerpt && <code>{entry.excerpt}</code>}
              </a>
            ))}
          </section>
        ))}
      </nav>
    </aside>
  );
}
