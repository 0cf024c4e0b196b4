// Edits every value of documents that are just within the limits. The test gives it a small heap.
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { firstValueFrom } from 'rxjs';
import { NacosClient } from '../../lib/client/index.js';

const lines = (count: number, line: (n: number) => string, separator = '\n') =>
  Array.from({ length: count }, (_, n) => line(n)).join(separator);

/** Six maps that are as wide as one may be. */
const wide = (width: number, line: (n: number) => string) =>
  lines(6, (map) => `m${map}:\n${lines(width, (n) => `  ${line(n)}`)}`);

const DOCUMENTS: Record<string, (edit: number) => string> = {
  'values.yaml': (edit) => wide(49_990, (n) => `some-key-${n}: 值${edit}xxxxx${n}`),
  'new-keys.yaml': (edit) => wide(49_990, (n) => `key-${edit}-${n}: ${n}`),
  'maps.yaml': (edit) => lines(49_990, (n) => `group-${n}:\n${lines(5, (key) => `  key-${key}: ${edit}.${n}`)}`),
  'items.json': (edit) => `{"a": [${lines(299_990, (n) => `"item ${edit} ${n}"`, ',')}]}`,
  'paths.properties': (edit) => lines(49_990, (n) => lines(5, (key) => `group-${n}.some-key-${key}=值${edit}${n}`)),
  'elements.xml': (edit) => `<a>${lines(49_990, () => `<b c="${edit}" d="1" e="2" f="3" g="4"/>`)}</a>`,
  'placeholders.yaml': (edit) => `a: ${edit}\n${wide(10_000, (n) => `k${n}: \${a}`)}`,
  'names.yaml': (edit) => `a: ${edit}${lines(150_000, (n) => `\${n${n}:}`, '')}`,
  'long-values.yaml': (edit) => `a: 值${edit}${'x'.repeat(1 << 20)}\n${lines(18, (n) => `k${n}: ${n}\${a}`)}`,
  'lines.env': (edit) => lines(49_990, (n) => `SOME_KEY_${n}="值${edit}${'x'.repeat(180)}"`),
};

const folder = mkdtempSync(join(tmpdir(), 'large-edits-'));
for (const [name, make] of Object.entries(DOCUMENTS)) {
  const path = join(folder, name);
  writeFileSync(path, make(0));
  const nacos = await NacosClient.start({ enabled: false, config: { files: [path] } });
  const keepAlive = setTimeout(() => process.exit(1), 100_000);
  writeFileSync(`${path}.new`, make(1));
  renameSync(`${path}.new`, path);
  await firstValueFrom(nacos.config.changes$);
  clearTimeout(keepAlive);
  await nacos.close();
  console.log(`${name} applied`);
}
rmSync(folder, { recursive: true });
