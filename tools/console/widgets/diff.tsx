import { unifiedMergeView } from '@codemirror/merge';
import { EditorView } from '@codemirror/view';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { t } from '../language.js';
import { withLineFeeds } from '../text.js';
import { codeView } from './highlighting.js';
import { Empty } from './messages.js';

/** With the default limit, a long document with a few distant edits shows as one large change. */
const DIFF_LIMITS = { scanLimit: 100_000, timeout: 1000 };

export function Diff({ before = '', after = '', type = 'text' }: { before?: string; after?: string; type?: string }) {
  const parent = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!parent.current) return undefined;
    const options = {
      original: withLineFeeds(before),
      mergeControls: false,
      collapseUnchanged: {},
      diffConfig: DIFF_LIMITS,
    };
    const extensions = [codeView(type, t('changes'), true), unifiedMergeView(options)];
    const view = new EditorView({ parent: parent.current, doc: after, extensions });
    return () => view.destroy();
  }, [before, after, type]);
  return before === after ? <Empty word="sameText" /> : <div class="code diff" ref={parent} />;
}
