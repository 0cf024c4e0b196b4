import { t, type Word } from '../language.js';

// The slash key goes to the first search field, unless the user is typing.
addEventListener('keydown', (event) => {
  const isTyping = (event.target as Element).closest('input, select, dialog, [contenteditable]');
  if (event.key !== '/' || event.ctrlKey || event.metaKey || isTyping) return;
  event.preventDefault();
  document.querySelector<HTMLInputElement>('[type=search]')?.select();
});

interface SearchProps {
  readonly word?: Word;
  readonly value: string;
  readonly onSearch: (text: string) => void;
}

export function Search({ word = 'search', value, onSearch }: SearchProps) {
  return (
    <input
      type="search"
      spellcheck={false}
      aria-label={t(word)}
      placeholder={t(word)}
      value={value}
      onInput={(event) => onSearch(event.currentTarget.value)}
    />
  );
}
