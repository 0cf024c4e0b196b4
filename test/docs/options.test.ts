import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import ts from 'typescript';

const ENTRIES = ['lib/index.ts', 'tools/testing/index.ts', 'tools/embedded/index.ts'];

/** For each public type, the sections of the page that list its options. */
const SECTIONS = {
  NacosModuleOptions: /^The (app|connection)/,
  NacosClientOptions: /^The (app|connection)/,
  NacosValueOptions: /^Decorators/,
  OnConfigChangeOptions: /^Decorators/,
  RefreshableOptions: /^Decorators/,
  LeaderOnlyOptions: /^Decorators/,
  LockOptions: /^Decorators/,
  ServiceClientOptions: /^One client/,
  RemoteOptions: /^One client/,
  EnvelopeOptions: /^One client/,
  RolloutOptions: /^A rollout/,
  ProxyTarget: /^(The gateway|One client)/,
  NacosTestingOptions: /^The test double/,
  NacosOverrideOptions: /^The test double/,
  EmbeddedNacosOptions: /^The embedded/,
};

/** Their members are data, or are listed under another type. */
const NOT_ENTERED = /\.(services|mcpServers|modules|options|logger|schema|replicas\.tls)$/;

const page = readFileSync('docs/options.md', 'utf8');
const sections = page.split(/^## /m).map((text) => ({ title: text.split('\n')[0], text }));
const program = ts.createProgram(ENTRIES, { module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ES2023 });
const checker = program.getTypeChecker();
const exported = ENTRIES.flatMap((entry) =>
  checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)!)!),
);

function isOurs(member: ts.Symbol) {
  const file = member.declarations?.[0]?.getSourceFile().fileName;
  return file !== undefined && !resolve(file).includes('node_modules');
}

/** The dotted paths of all options in a type. */
function listOptions(type: ts.Type, path: string): string[] {
  if (NOT_ENTERED.test(path)) return [];
  if (type.isUnion()) return type.types.flatMap((each) => listOptions(each, path));
  if (checker.isArrayType(type)) return listOptions(type.getNumberIndexType()!, path);
  return type
    .getProperties()
    .filter(isOurs)
    .flatMap((member) => {
      const below = `${path}.${member.name}`;
      return [below, ...listOptions(checker.getTypeOfSymbol(member), below)];
    });
}

/** A section that is named after an option, such as `naming.calls`, has that option and its members. */
function isListed(path: string, titles: RegExp) {
  const [type, ...names] = path.split('.');
  const prefixes = names.map((_, index) => names.slice(0, index + 1).join('.'));
  const own = prefixes.flatMap((prefix) => sections.filter(({ title }) => title.includes(`\`${prefix}\``))).at(-1);
  const places = own && /Module|NacosClient/.test(type) ? [own] : sections.filter(({ title }) => titles.test(title));
  const code = places.flatMap(({ text }) => text.match(/`[^`]+`/g)).join();
  return new RegExp(`\\b${names.at(-1)}\\b`).test(code);
}

test.each(Object.entries(SECTIONS))('the page has every option of %s', (name, titles) => {
  const symbol = exported.find((each) => each.name === name)!;
  const options = listOptions(checker.getDeclaredTypeOfSymbol(symbol), name);
  expect(options.length).toBeGreaterThan(0);
  expect(options.filter((path) => !isListed(path, titles))).toEqual([]);
});

test('the page has every variable', () => {
  const variables = readFileSync('lib/client/options/environment.ts', 'utf8').match(/(?<=')[A-Z]+_[A-Z_]+(?=')/g)!;
  expect(variables.filter((name) => !new RegExp(`\`${name}\\b`).test(page))).toEqual([]);
});
