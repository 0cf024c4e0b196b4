import { WORDS } from './words.js';

export type Word = keyof typeof WORDS;

const STORAGE_KEY = 'nacos.language';

let chosen = localStorage.getItem(STORAGE_KEY) ?? navigator.language;

export function language(): 'zh-CN' | 'en' {
  return chosen.startsWith('zh') ? 'zh-CN' : 'en';
}

export function switchLanguage(): void {
  chosen = language() === 'en' ? 'zh-CN' : 'en';
  localStorage.setItem(STORAGE_KEY, chosen);
}

/** The text in the user's language. */
export function t(word: Word, value: string | number = ''): string {
  const [english, chinese] = WORDS[word];
  return (language() === 'en' ? english : chinese).split('$').join(String(value));
}
