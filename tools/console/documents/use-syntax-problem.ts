import { useLayoutEffect, useState } from 'preact/hooks';
import type { SyntaxProblem, SyntaxView, VersionView } from '../../embedded/console/views.js';
import { type Params, post } from '../api.js';
import { t } from '../language.js';

const TYPING_PAUSE_MS = 250;

/** Some parsers accept the markers of a merge, so they are looked for first. */
export async function findProblem(id: Params, { content, type }: VersionView): Promise<SyntaxProblem | undefined> {
  const markerLine = content.split('\n').findIndex((line) => /^(<{7}|>{7}) /.test(line)) + 1;
  if (markerLine > 0) return { message: t('markersLeft'), line: markerLine };
  if (!content.trim()) return undefined;
  // The top of the page reports a server that does not answer.
  const { problem } = await post<SyntaxView>('syntax', { ...id, content, type }).catch((): SyntaxView => ({}));
  if (!problem) return undefined;
  // The parser's own words stay in English, as the app will log them.
  const place = problem.line ? t('atLine', problem.line) : '';
  return { ...problem, message: `${place}${t('syntaxError', problem.format)} ${problem.message}` };
}

/** The error that an app's parser finds in the text, shortly after the last key. */
export function useSyntaxProblem(id: Params, version: VersionView | undefined): SyntaxProblem | undefined {
  const [problem, setProblem] = useState<SyntaxProblem>();
  useLayoutEffect(() => {
    let isCurrent = true;
    const check = async (): Promise<void> => {
      const found = version && (await findProblem(id, version));
      if (isCurrent) setProblem(found);
    };
    const timer = setTimeout(() => void check(), TYPING_PAUSE_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [version?.content, version?.type, t('markersLeft')]);
  return problem;
}
