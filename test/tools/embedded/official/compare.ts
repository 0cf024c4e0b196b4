import type { Steps } from './transcript.js';

const VOLATILE_FIELDS = new Set(['connectionId', 'requestId', 'lastRefTime', 'lastModified', 'timestamp', 'tokenTtl']);

/** By the name of a step where the embedded server differs on purpose: what is compared instead. */
export type Differences = Record<string, (recorded: any, embedded: any) => void>;

/** Keeps of volatile fields only their type, and orders what Nacos does not. */
function comparable(step: Steps[string]) {
  return JSON.parse(JSON.stringify(step), function revive(name: string, value: any): any {
    if (VOLATILE_FIELDS.has(name)) return value && typeof value;
    if (name === 'hosts') return value.sort((a: any, b: any) => a.port - b.port);
    if (name === 'body' && /^{.+}$/s.test(value) && typeof value === 'string') return JSON.parse(value, revive);
    // Nacos builds the id before it fills in the default cluster.
    if (name === 'instanceId') return value.replace('#null#', '#DEFAULT#');
    // The media type is compared for documents only. Elsewhere it varies with the Java class that answers.
    if (name === 'headers' && !value['content-md5']) return { ...value, 'content-type': undefined };
    return typeof value === 'string' ? value.replace(/\d{13}_127\.0\.0\.1_\d+/, 'CONNECTION') : value;
  });
}

/** Checks the steps that differ on purpose, and gives the rest of both sides in a form that must be equal. */
export function comparableSteps(embeddedSteps: Steps, recordedSteps: Steps, differences: Differences) {
  const [recorded, embedded] = [recordedSteps, embeddedSteps].map((steps) =>
    Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, comparable(step)])),
  );
  for (const name of Object.keys(differences).filter((step) => step in recorded)) {
    const part = 'push' in recorded[name] ? 'push' : 'reply';
    differences[name](recorded[name][part], embedded[name][part]);
    delete recorded[name][part];
    delete embedded[name][part];
  }
  return { embedded, recorded };
}
