import { merge } from 'node-diff3';
import { t } from '../language.js';
import { withLineFeeds } from '../text.js';

/** As Git does it: lines that both sides changed stay side by side, between markers. */
export function mergeLines(mine: string, base: string, theirs: string): { text: string; hasConflict: boolean } {
  const split = (text: string): string[] => withLineFeeds(text).split('\n');
  const label = { a: t('mine'), b: t('theirs') };
  const { result, conflict } = merge(split(mine), split(base), split(theirs), { label });
  return { text: result.join('\n'), hasConflict: conflict };
}
