import { useLayoutEffect, useState } from 'preact/hooks';

/** Where the user is. It is kept in the URL, so that reloads, links and the back button work. */
export interface Route {
  readonly view: string;
  readonly namespace: string;
  /** With `name`, the chosen document or service. */
  readonly group?: string;
  readonly name?: string;
  readonly tab?: string;
}

export function linkTo({ view, namespace, group, name, tab }: Route): string {
  const given = Object.entries({ view, namespace, group, name, tab }).filter(([, value]) => value);
  return `#${new URLSearchParams(given as [string, string][])}`;
}

export function goTo(route: Route): void {
  location.hash = linkTo(route);
}

export function useRoute(defaultNamespace: string): Route {
  const [, setChangeCount] = useState(0);
  useLayoutEffect(() => {
    const follow = (): void => setChangeCount((count) => count + 1);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return {
    view: 'documents',
    namespace: defaultNamespace,
    ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
  };
}
