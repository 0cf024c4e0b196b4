import { useState } from 'preact/hooks';
import type { InstanceView } from '../../embedded/console/views.js';
import { change, type Params } from '../api.js';
import { t } from '../language.js';
import { addressOf } from '../text.js';
import { Button, Dialog, Field, onSubmit, useAction } from '../widgets/forms.js';
import { Failure, notify } from '../widgets/messages.js';

const MAX_WEIGHT = 10_000;

/** Edits the weight and the metadata. It sends only what the user changed, so the rest still follows the instance. */
export function InstanceDialog(props: { service: Params; instance: InstanceView; onClose: () => void }) {
  const { service, instance, onClose } = props;
  const [weight, setWeight] = useState<string>();
  const [metadata, setMetadata] = useState<Params>({});
  const { run, error } = useAction();

  const send = (action: string, params: Params = {}): void =>
    run(async () => {
      await change(action, { ...service, id: instance.id, ...params });
      onClose();
      notify('saved');
    });
  const submit = onSubmit((field) => {
    const key = field('newKey').trim();
    const changed = { ...metadata, ...(key && { [key]: field('newValue') }) };
    send('edit-instance', { ...(weight && { weight }), metadata: JSON.stringify(changed) });
  });

  return (
    <Dialog title={addressOf(instance)} onClose={onClose}>
      <form onSubmit={submit}>
        <label class="field">
          {t('weight')}
          <input
            type="number"
            required
            min={0}
            max={MAX_WEIGHT}
            step="any"
            value={weight ?? instance.weight}
            onInput={(event) => setWeight(event.currentTarget.value)}
          />
        </label>
        <h3>{t('metadata')}</h3>
        {Object.entries({ ...instance.metadata, ...metadata }).map(([key, value]) => (
          <label key={key} class="field">
            <code>{key}</code>
            <input value={value} onInput={(event) => setMetadata({ ...metadata, [key]: event.currentTarget.value })} />
          </label>
        ))}
        <div class="row">
          <Field word="newKey" required={false} />
          <Field word="newValue" required={false} />
        </div>
        <small>{t('editsWin')}</small>
        <Failure error={error} />
        <footer>
          <span class="grow">
            <Button word="reset" onClick={() => send('reset-instance')} />
          </span>
          <Button word="cancel" onClick={onClose} />
          <button class="primary">{t('save')}</button>
        </footer>
      </form>
    </Dialog>
  );
}
