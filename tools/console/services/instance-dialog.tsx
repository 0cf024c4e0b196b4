import { useLayoutEffect, useState } from 'preact/hooks';
import type { InstanceView } from '../../embedded/console/views.js';
import { change, type Params, Status } from '../api.js';
import { t } from '../language.js';
import { addressOf } from '../text.js';
import { Button, Dialog, Field, onSubmit, useAction } from '../widgets/forms.js';
import { Failure, notify } from '../widgets/messages.js';

const MAX_WEIGHT = 10_000;

/** Edits the weight and the metadata. If the instance has changed by then, the server refuses, and the dialog shows it anew. */
export function InstanceDialog(props: { service: Params; instance: InstanceView; onClose: () => void }) {
  const { service, instance, onClose } = props;
  const [shown, setShown] = useState(instance);
  const [weight, setWeight] = useState<string>();
  /** `undefined` removes a key. */
  const [changes, setChanges] = useState<Partial<Params>>({});
  const { run, error, isBusy } = useAction();
  useLayoutEffect(() => {
    if (error?.status === Status.conflict) setShown(instance);
  }, [error]);
  const entries = Object.entries({ ...shown.metadata, ...changes }).filter(([, value]) => value !== undefined);

  const send = (action: string, params: Params = {}): void =>
    run(async () => {
      await change(action, { ...service, id: shown.id, stamp: shown.stamp, ...params });
      onClose();
      notify('saved');
    });
  const submit = onSubmit((field) => {
    const key = field('newKey').trim();
    const metadata = { ...Object.fromEntries(entries), ...(key && { [key]: field('newValue') }) };
    send('edit-instance', { weight: weight ?? String(shown.weight), metadata: JSON.stringify(metadata) });
  });

  return (
    <Dialog title={addressOf(shown)} onClose={onClose}>
      <form onSubmit={submit}>
        <label class="field">
          {t('weight')}
          <input
            type="number"
            required
            min={0}
            max={MAX_WEIGHT}
            step="any"
            value={weight ?? shown.weight}
            onInput={(event) => setWeight(event.currentTarget.value)}
          />
        </label>
        <h3>{t('metadata')}</h3>
        {entries.map(([key, value]) => (
          <div key={key} class="row entry">
            <label class="field">
              <code>{key}</code>
              <input value={value} onInput={(event) => setChanges({ ...changes, [key]: event.currentTarget.value })} />
            </label>
            {shown.addedKeys.includes(key) && (
              <Button
                word="remove"
                aria-label={`${t('remove')} ${key}`}
                onClick={() => setChanges({ ...changes, [key]: undefined })}
              />
            )}
          </div>
        ))}
        <div class="row">
          <Field word="newKey" required={false} />
          <Field word="newValue" required={false} />
        </div>
        <small>
          {t('editsWin')} {!shown.enabled && t('staysOffline')}
        </small>
        <Failure error={error} />
        <footer>
          <span class="grow">
            <Button word="reset" isOff={!shown.isEdited} onClick={() => send('reset-instance')} />
          </span>
          <Button word="cancel" onClick={onClose} />
          <Button word="save" class="primary" isBusy={isBusy} />
        </footer>
      </form>
    </Dialog>
  );
}
