import { DEFAULT_NAMESPACE } from '../../lib/transport/protocol/names.js';
import type { ServerState } from './server-state.js';

export interface NamespaceEntry {
  readonly id: string;
  readonly documentCount: number;
}

/** The default namespace first. Any other exists once it is created, or as soon as something is in it. */
export function listNamespaces({ documents, registry }: ServerState): NamespaceEntry[] {
  const counts = new Map([DEFAULT_NAMESPACE, ...documents.createdNamespaces].map((id) => [id, 0]));
  for (const { namespace } of registry.refs()) if (namespace) counts.set(namespace, 0);
  for (const { namespace } of documents.keys()) counts.set(namespace, (counts.get(namespace) ?? 0) + 1);
  return Array.from(counts, ([id, documentCount]) => ({ id, documentCount }));
}
