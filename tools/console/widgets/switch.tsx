import { change, type Params } from '../api.js';
import type { Word } from '../language.js';
import { Button, useAction } from './forms.js';
import { Failure } from './messages.js';

/** A button in a row that makes one change. Each has its own, so that a slow change holds up no other. */
export function Switch({ word, isOff, route, params }: { word: Word; isOff: boolean; route: string; params: Params }) {
  const { run, error, isBusy } = useAction();
  return (
    <>
      <Failure error={error} />
      <Button word={word} isOff={isOff} isBusy={isBusy} onClick={() => run(() => change(route, params))} />
    </>
  );
}
