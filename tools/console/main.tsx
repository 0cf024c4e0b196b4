import { type FunctionComponent, render } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { SessionView } from '../embedded/console/views.js';
import { hasToken, logIn, logOut, Status, useLive } from './api.js';
import { Documents } from './documents/documents.js';
import { dropAllDrafts, hasDrafts, switchAccount, useEditedDocuments } from './documents/drafts.js';
import { language, switchLanguage, t } from './language.js';
import { goTo, linkTo, type Route, useRoute } from './route.js';
import { McpServers } from './services/mcp-servers.js';
import { Services } from './services/services.js';
import { Subscriptions } from './services/subscriptions.js';
import { compareNames } from './text.js';
import { Button, Field, onSubmit, useAction } from './widgets/forms.js';
import { Alert, Failure, LoadFailure, Notices } from './widgets/messages.js';

const VIEWS = [
  ['documents', Documents],
  ['services', Services],
  ['subscriptions', Subscriptions],
  ['mcp', McpServers],
] as const;

function Login() {
  const { run, error, isBusy } = useAction();
  const [hasExpired] = useState(hasToken);
  return (
    <main class="login">
      <form onSubmit={onSubmit((field) => run(() => logIn(field('username'), field('password'))))}>
        {hasExpired && !error && <Alert tone="warn">{t('loginExpired')}</Alert>}
        <Field word="username" autocomplete="username" takesFocus />
        <Field word="password" autocomplete="current-password" type="password" />
        <Failure error={error} />
        <Button word="logIn" class="primary" isBusy={isBusy} />
      </form>
    </main>
  );
}

function Forbidden({ route, session }: { route: Route; session: SessionView }) {
  return (
    <main>
      <Alert>{t('forbiddenNamespace', route.namespace)}</Alert>
      {session.namespaces.map((namespace) => (
        <a class="link" href={linkTo({ view: route.view, namespace })}>
          {t('openNamespace', namespace)}
        </a>
      ))}
    </main>
  );
}

/** Another account starts at the top: the address holds names that the last one saw. */
function enter({ username = '' }: SessionView): void {
  if (switchAccount(username)) history.replaceState(null, '', '#');
}

/** The drafts are the account's data, so they go with it. */
function leave(): void {
  if (hasDrafts() && !confirm(t('dropDrafts'))) return;
  dropAllDrafts();
  void logOut();
}

function App() {
  const { data: session, error } = useLive<SessionView>('session');
  const needsLogin = error?.status === Status.notLoggedIn;
  if (session) enter(session);
  const draftNamespaces = useEditedDocuments().map((draft) => draft.namespace);
  const route = useRoute(session?.namespaces[0] ?? 'public');
  const { namespace } = route;
  const [view, View] = VIEWS.find(([name]) => name === route.view) ?? VIEWS[0];
  const isForbidden = session && !session.readsAll && !session.namespaces.includes(namespace);
  const Page: FunctionComponent<{ route: Route; session: SessionView }> = isForbidden ? Forbidden : View;
  const [lang, setLang] = useState(language());
  useLayoutEffect(() => {
    document.documentElement.lang = lang;
    document.title = session ? `${route.name ?? t(view)} · Nacos` : 'Nacos';
  });
  const changeLanguage = (): void => {
    switchLanguage();
    setLang(language());
  };

  return (
    <>
      <header>
        <h1>
          Nacos <small>{t('subtitle')}</small>
        </h1>
        <nav class="tabs grow" aria-label={t('views')}>
          {session &&
            VIEWS.map(([name]) => (
              <a href={linkTo({ view: name, namespace })} aria-current={name === view}>
                {t(name)}
              </a>
            ))}
        </nav>
        {session && (
          <label>
            {t('namespace')}
            <select value={namespace} onChange={(event) => goTo({ view, namespace: event.currentTarget.value })}>
              {[...new Set([...session.namespaces, ...draftNamespaces, namespace])].sort(compareNames).map((id) => (
                <option key={id}>{id}</option>
              ))}
            </select>
          </label>
        )}
        <button onClick={changeLanguage}>{t('otherLanguage')}</button>
        {session?.username && <button onClick={leave}>{t('logOut', session.username)}</button>}
      </header>
      {error?.status === Status.noAnswer && <Alert>{t('retrying')}</Alert>}
      <LoadFailure error={error} />
      {needsLogin && <Login />}
      {session && <Page key={`${session.username}/${namespace}`} route={{ ...route, view }} session={session} />}
      <Notices />
    </>
  );
}

render(<App />, document.body);
