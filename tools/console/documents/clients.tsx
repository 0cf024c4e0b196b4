import { addressOf, compareNames } from '../text.js';
import { Badge } from '../widgets/messages.js';
import { Table, Version } from '../widgets/table.js';
import { describeVariant } from './gray-releases.js';
import type { DocumentProps } from './review.js';

/** Which client holds which version. Those that are behind come first. */
export function Clients({ document: { listeners, variants } }: DocumentProps) {
  const sorted = listeners.toSorted(
    (a, b) => Number(a.isCurrent) - Number(b.isCurrent) || compareNames(a.appName ?? '', b.appName ?? ''),
  );
  return (
    <Table
      columns={['app', 'address', 'version', 'state']}
      items={sorted}
      empty="noClients"
      row={(listener) => {
        const variant = variants.find(({ name }) => name === listener.variant);
        return (
          <tr>
            <td>{listener.appName ?? '–'}</td>
            <td>{addressOf(listener)}</td>
            <td>
              <Version md5={listener.md5} /> {variant && <span class="badge">{describeVariant(variant)}</span>}
            </td>
            <td>{listener.isCurrent ? <Badge word="current" tone="good" /> : <Badge word="behind" tone="warn" />}</td>
          </tr>
        );
      }}
    />
  );
}
