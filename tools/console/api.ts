import { useLayoutEffect, useState } from 'preact/hooks';
import { CONSOLE_HEADER, type FailureView } from '../embedded/console/views.js';

const POLL_MS = 1000;
const TIMEOUT_MS = 15_000;
const TOKEN = 'nacos.token';
const script = document.currentScript as HTMLScriptElement;

/** Lets the editor's style sheet pass the content security policy. */
export const NONCE = script.nonce ?? '';

export const Status = { noAnswer: 0, notLoggedIn: 401, forbidden: 403, conflict: 409 } as const;

export type Params = Record<string, string>;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly failure: FailureView = { message: '' },
    /** A write with no answer may have been made. */
    readonly isWrite = false,
  ) {
    super(failure.message);
  }
}

/** Each is called when the server answers again after an outage. */
export const recoveryWatchers = new Set<() => void>();
let isUnreachable = false;

/** Gives the reply as JSON text. The token goes in a header: a cookie would go with other sites' requests too. */
async function request(method: 'GET' | 'POST', name: string, params: Params): Promise<string> {
  const form = new URLSearchParams(params);
  const token = sessionStorage.getItem(TOKEN);
  const url = new URL(method === 'GET' ? `api/${name}?${form}` : `api/${name}`, script.src);
  const headers = { [CONSOLE_HEADER]: '1', ...(token && { authorization: `Bearer ${token}` }) };
  let response: Response;
  let text: string;
  try {
    const sent = method === 'POST' ? { method, body: form } : {};
    response = await fetch(url, { ...sent, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await response.text();
  } catch {
    // A write that fails alone has lost its reply, and the server is still there.
    if (method === 'GET') isUnreachable = true;
    throw new ApiError(Status.noAnswer);
  }
  if (isUnreachable) for (const watcher of recoveryWatchers) watcher();
  isUnreachable = false;
  if (response.ok) return text;
  const isJson = response.headers.get('content-type')?.startsWith('application/json');
  throw new ApiError(response.status, isJson ? (JSON.parse(text) as FailureView) : { message: text });
}

export async function post<T>(name: string, params: Params): Promise<T> {
  return JSON.parse(await request('POST', name, params)) as T;
}

const reloads = new Set<() => Promise<void>>();

async function reloadAll(): Promise<void> {
  await Promise.all(Array.from(reloads, (reload) => reload()));
}

document.addEventListener('visibilitychange', () => {
  if (!document.hidden) void reloadAll();
});

/**
 * Makes a change. Every change may be sent twice, so one whose reply is lost is sent again. When it has ended, well or
 * not, the page shows the server's new state.
 */
export async function change<T>(name: string, params: Params): Promise<T> {
  try {
    for (let tries = 0; tries < 2; tries++) {
      const answer = await post<T>(name, params).catch((error: ApiError) => error);
      if (!(answer instanceof ApiError)) return answer;
      if (answer.status !== Status.noAnswer) throw answer;
    }
    throw new ApiError(Status.noAnswer, undefined, true);
  } finally {
    await reloadAll();
  }
}

/** With a token that the server refuses, the login has expired. */
export function hasToken(): boolean {
  return sessionStorage.getItem(TOKEN) !== null;
}

export async function logIn(username: string, password: string): Promise<void> {
  sessionStorage.removeItem(TOKEN);
  const { accessToken } = await post<{ accessToken: string }>('login', { username, password });
  sessionStorage.setItem(TOKEN, accessToken);
  await reloadAll();
}

export function logOut(): Promise<void> {
  sessionStorage.removeItem(TOKEN);
  return reloadAll();
}

function isDenial({ status }: ApiError): boolean {
  return status === Status.notLoggedIn || status === Status.forbidden;
}

export interface Live<T> {
  /** The last answer. It stays during an outage, and while the answer for new parameters is on its way. */
  readonly data?: T;
  readonly error?: ApiError;
}

/** Asks again every second while the page is visible, and renders only when the answer differs. */
export function useLive<T>(name: string, params: Params = {}): Live<T> {
  const [live, setLive] = useState<Live<T>>({});
  useLayoutEffect(() => {
    let isActive = true;
    let lastAsked = 0;
    let lastShown = 0;
    let shownText: string | undefined;
    const reload = async (): Promise<void> => {
      const turn = ++lastAsked;
      const answer = await request('GET', name, params).catch((error: ApiError) => error);
      // An answer can overtake an earlier one.
      if (!isActive || turn < lastShown) return;
      lastShown = turn;
      if (answer instanceof ApiError)
        setLive(({ data }) => ({ data: isDenial(answer) ? undefined : data, error: answer }));
      else if (answer !== shownText) setLive({ data: JSON.parse(answer) as T });
      shownText = answer instanceof ApiError ? undefined : answer;
    };
    const poll = async (): Promise<void> => {
      if (!isActive) return;
      if (!document.hidden || lastAsked === 0) await reload();
      setTimeout(() => void poll(), POLL_MS);
    };
    reloads.add(reload);
    void poll();
    return () => {
      isActive = false;
      reloads.delete(reload);
    };
  }, [name, JSON.stringify(params)]);
  return live;
}
