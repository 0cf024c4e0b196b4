import { render } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { SessionView } from '../embedded/console/views.js';
import { logIn, logOut, Status, useLive } from './api.js';
import { Documents } from './documents/documents.js';
import { dropAllDrafts, hasDrafts } from './documents/drafts.js';
import { language, switchLanguage, t } from './language.js';
import { goTo, linkTo, useRoute } from './route.js';
import { McpServers } from './services/mcp-servers.js';
import { Services } from './services/services.js';
import { Subscriptions } from './services/subscriptions.js';
import { compareNames } from './text.js';
import { Field, onSubmit, useAction } from './widgets/forms.js';
import { Alert, Failure, LoadFailure, Notices } from './widgets/messages.js';

const VIEWS = [
  ['documents', Documents],
  ['services', Services],
  ['subscriptions', Subscriptions],
  ['mcp', McpServers],
] as const;

function Login() {
  const { run, error } = useAction();
  return (
    <main class="login">
      <form onSubmit={onSubmit((field) => run(() => logIn(field('username'), field('password'))))}>
        <Field word="username" autocomplete="username" takesFocus />
        <Field word="password" autocomplete="current-password" type="password" />
        <Failure error={error} />
        <button class="primary">{t('logIn')}</button>
      </form>
    </main>
  );
}

/** The drafts are the account's data, so they go with it. */
function leave(): void {
  if (hasDrafts() && !confirm(t('dropDrafts'))) return;
  dropAllDrafts();
  void logOut();
}

function App() {
  const { data, error } = useLive<SessionView>('session');
  const needsLogin = error?.status === Status.notLoggedIn;
  const session = needsLogin ? undefined : data;
  const route = useRoute(session?.namespaces[0] ?? 'public');
  const { namespace } = route;
  const [view, View] = VIEWS.find(([name]) => name === route.view) ?? VIEWS[0];
  const [lang, setLang] = useState(language());
  useLayoutEffect(() => {
    document.documentElement.lang = lang;
    document.title = `${route.name ?? t(view)} · Nacos`;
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
              {[...new Set([...session.namespaces, namespace])].sort(compareNames).map((id) => (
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
      {session && <View key={namespace} route={{ ...route, view }} />}
      <Notices />
    </>
  );
}

render(<App />, document.body);
