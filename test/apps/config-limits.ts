// Starts an app on each oversized document in turn, and prints how each ended. The test gives it a small heap.
import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { NacosModule } from '../../lib/index.js';

const lines = (count: number, line: (n: number) => string) =>
  Array.from({ length: count }, (_, n) => line(n)).join('\n');
const doubling = (levels: number, seed: string) =>
  `p0: "${seed}"\n${lines(levels, (n) => `p${n + 1}: \${p${n}}\${p${n}}`)}`;

const DOCUMENTS: Record<string, () => string> = {
  'size.yaml': () => `a: ${'x'.repeat(10 << 20)}`,
  'aliases.yaml': () => `a0: &a0 [x]\n${lines(30, (n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`)}`,
  'empty-aliases.yaml': () => `a0: &a0 {}\n${lines(30, (n) => `a${n + 1}: &a${n + 1} {a: *a${n}, b: *a${n}}`)}`,
  'long-aliases.yaml': () => `a: &a ${'x'.repeat(1 << 20)}\nb: [${'*a,'.repeat(10_000)}]`,
  'merges.yaml': () => `a: &a\n${lines(5000, (n) => `  k${n}: x`)}\n${lines(5000, (n) => `m${n}: {<<: *a}`)}`,
  'own-alias.yaml': () => 'a: &a [*a]',
  'items.yaml': () => `a: [${'1,'.repeat(5_000_000)}]`,
  'maps.yaml': () => `a: [${'{},'.repeat(3_000_000)}]`,
  'items.json': () => `[${'1,'.repeat(5_000_000)}1]`,
  'maps.json': () => `[${'{},'.repeat(3_000_000)}1]`,
  'paths.properties': () => lines(50_000, (n) => `k${n}${'.a'.repeat(90)}=1`),
  'wide.properties': () => lines(50_001, (n) => `k${n}=1`),
  'deep.yaml': () => '['.repeat(1_000_000),
  'deep.json': () => '['.repeat(1_000_000),
  'deep.xml': () => '<a>'.repeat(1_000_000),
  'deep.properties': () => `a${'.a'.repeat(4_000_000)}=1`,
  'placeholders.yaml': () => doubling(60, 'x'),
  'wide-placeholders.yaml': () => `${doubling(22, 'x')}\n${lines(10_000, (n) => `w${n}: ${n}\${p22}`)}`,
  'deep-placeholders.yaml': () => `a: ${'${'.repeat(100_000)}${'}'.repeat(100_000)}`,
  'within-empty-placeholders.yaml': () => doubling(90, ''),
  'within-keys.yaml': () => lines(2000, (n) => `g${n}:\n${lines(99, (k) => `  k${k}: ${k}`)}`),
  'within-unclosed.yaml': () => `a: ${'${'.repeat(1_000_000)}`,
  'within-depth.json': () => `${'{"a":'.repeat(100)}1${'}'.repeat(100)}`,
  'within-depth.yaml': () => lines(100, (n) => `${' '.repeat(n)}a: ${n === 99 ? 1 : ''}`),
};

// Nest 11 keeps the error of a failed start, and so may an app. It must not hold the refused document in memory.
const keptErrors: Error[] = [];
const outcomes: Record<string, string> = {};
for (const [dataId, make] of Object.entries(DOCUMENTS)) {
  if (!dataId.match(process.env.ONLY ?? '')) continue;
  // Through a filter, since a server would refuse some of these itself.
  const config = { imports: [dataId], filters: [{ afterRead: make }] };
  @Module({ imports: [NacosModule.forRoot({ config })] })
  class AppModule {}
  outcomes[dataId] = await NestFactory.createApplicationContext(AppModule, { logger: false, abortOnError: false }).then(
    (app) => app.close().then(() => 'accepted'),
    (error) => {
      keptErrors.push(error);
      return `${error.code}: ${error.message.replace(/.* past the limit of /, '')}`;
    },
  );
}
console.log(JSON.stringify(outcomes));
