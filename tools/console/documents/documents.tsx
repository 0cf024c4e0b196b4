import { useState } from 'preact/hooks';
import type { DocumentEntry, SessionView } from '../../embedded/console/views.js';
import { post, useLive } from '../api.js';
import { t } from '../language.js';
import { goTo, type Route } from '../route.js';
import { matches } from '../text.js';
import { Button, Checkbox, Dialog, Field, onSubmit, useAction } from '../widgets/forms.js';
import { Alert, Badge, Empty, Failure } from '../widgets/messages.js';
import { type Entry, Sidebar } from '../widgets/sidebar.js';
import { Document } from './document.js';
import { useEditedDocuments } from './drafts.js';

function NewDocument({ route, onClose }: { route: Route; onClose: () => void }) {
  const { run, error, isBusy } = useAction();
  const open = async (tenant: string, group: string, dataId: string): Promise<void> => {
    await post('check-name', { tenant, group, dataId });
    onClose();
    goTo({ view: route.view, namespace: tenant, group, name: dataId });
  };
  const submit = onSubmit((field) =>
    run(() => open(field('namespace').trim(), field('group').trim(), field('dataId').trim())),
  );
  return (
    <Dialog title={t('newDocument')} onClose={onClose}>
      <form onSubmit={submit}>
        <Field word="dataId" placeholder="orders.yaml" />
        <Field word="group" defaultValue={route.group ?? 'DEFAULT_GROUP'} />
        <Field word="namespace" defaultValue={route.namespace} />
        <Failure error={error} />
        <footer>
          <Button word="cancel" onClick={onClose} />
          <Button word="create" class="primary" isBusy={isBusy} />
        </footer>
      </form>
    </Dialog>
  );
}

function isSame(a: Entry, b: Entry): boolean {
  return a.group === b.group && a.name === b.name;
}

/** The server's list, and the new documents that are only drafts so far. */
function entriesOf(listed: readonly DocumentEntry[], edited: readonly DocumentEntry[], search: string): Entry[] {
  const unlisted = edited.filter((one) => !listed.some((other) => isSame(one, other)) && matches(search, one.name));
  return [...listed, ...unlisted].map((entry) => {
    const isEdited = edited.some((one) => isSame(one, entry));
    const note = (
      <>
        {entry.hasBadFile && <Badge word="badFileMark" tone="bad" />}
        {entry.hasVariants && <Badge word="grayMark" />}
        {isEdited ? (
          <Badge word="edited" tone="warn" />
        ) : (
          entry.absence && !entry.hasBadFile && <small>{t(entry.absence)}</small>
        )}
      </>
    );
    const tab = entry.absence && (entry.absence === 'deleted' && !isEdited ? 'history' : 'content');
    return { ...entry, isAbsent: entry.absence !== undefined, tab, note };
  });
}

export function Documents({ route, session }: { route: Route; session: SessionView }) {
  const { namespace: tenant, group, name: dataId } = route;
  const [search, setSearch] = useState('');
  const [withDeleted, setWithDeleted] = useState(false);
  const [isCreating, setCreating] = useState(false);
  const { data } = useLive<DocumentEntry[]>('documents', { tenant, search, withDeleted: String(withDeleted) });
  const edited = useEditedDocuments().filter(({ namespace }) => namespace === tenant);
  return (
    <div class="split">
      <Sidebar
        title="documents"
        route={route}
        entries={data && entriesOf(data, edited, search)}
        empty="noDocuments"
        searchWord="searchDocuments"
        search={search}
        onSearch={setSearch}
      >
        <div class="row">
          <Button word="newDocument" class="grow" onClick={() => setCreating(true)} />
          <Checkbox word="showDeleted" isChecked={withDeleted} onChange={setWithDeleted} />
        </div>
      </Sidebar>
      <main>
        {!dataId && session.folderWarnings.map((warning) => <Alert tone="warn">{t('folderWarning', warning)}</Alert>)}
        {group && dataId ? (
          <Document key={`${group}/${dataId}`} id={{ tenant, group, dataId }} route={route} />
        ) : (
          <Empty word="chooseDocument" />
        )}
      </main>
      {isCreating && <NewDocument route={route} onClose={() => setCreating(false)} />}
    </div>
  );
}
