import { describe, expect, test } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import { ConfigModule, ConfigService, registerAs } from '@nestjs/config';
import fc from 'fast-check';
import { z } from 'zod';
import { changesBetween } from '../../lib/config/values/changes.js';
import type { ConfigValues } from '../../lib/config/values/config-values.js';
import { NacosProperties, NacosValue, withNacosConfig } from '../../lib/index.js';
import { collect } from '../support/wait.js';
import { boot } from './support.js';
import { liveValuesOf } from './values-support.js';

describe('a key with both a value and children', () => {
  const BOTH = { 'base.properties': 'n.a=1\nn.a.b=2' };
  const nested = z.object({ b: z.number() });

  test.each<[string, Record<string, string>]>([
    ['in one document', BOTH],
    ['with the value on top', { 'low.yaml': 'n.a.b: 2', 'top.properties': 'n.a=1' }],
    ['with the children on top', { 'low.properties': 'n.a=1', 'top.yaml': 'n: {a: {b: 2}}' }],
    ['in XML', { 'a.xml': '<n><a b="2">1</a></n>' }],
  ])('%s gives what the read asks for', async (_, documents) => {
    const { live } = await liveValuesOf(documents);
    const bound = (type: never) => live.bind({ key: 'n.a', owner: 'Test', type }).value;

    expect([live.get('n.a'), live.getOrThrow('n.a'), live.getString('n.a')]).toEqual(['1', '1', '1']);
    expect([live.get('n.a', 0), live.getNumber('n.a'), live.getDuration('n.a')]).toEqual([1, 1, 1]);
    expect([live.getBoolean('n.a'), live.getNumber('n.a.b')]).toEqual([true, 2]);
    expect([Number, [Number], undefined].map((type) => bound(type as never))).toEqual([1, [1], '1']);
    expect([Object.keys(bound(Object as never)!), Object.keys((live.get('n') as any).a)]).toEqual([['b'], ['b']]);
    expect([live.read('n.a', z.number()), live.read('n.a', nested)]).toEqual([1, { b: 2 }]);
    expect(live.read('n', z.object({ a: z.number() }))).toEqual({ a: 1 });
    expect(live.read('n', z.record(z.string(), z.number()))).toEqual({ a: 1, 'a.b': 2 });
  });

  test.each([
    ['the value', z.number(), 1],
    ['the children', nested, { b: 2 }],
  ])('keeps its other half where config.schema takes %s', async (_, a, output) => {
    const { live, edit } = await liveValuesOf(BOTH, { schema: z.object({ n: z.object({ a }) }) });
    const map = live.bind({ key: 'n.a', owner: 'Test', type: Object }).value as object;
    expect([live.get('n.a'), live.get('n.a', 0), live.get('n.a', 'x')]).toEqual([output, 1, expect.anything()]);
    expect([Object.keys(map), live.getNumber('n.a'), live.getNumber('n.a.b')]).toEqual([['b'], 1, 2]);
    const changes = collect(live.changes$);
    await edit('n.a=3\nn.a.b=2');

    expect(changes.values.flat().map((c) => [c.key, Number(c.oldValue), Number(c.newValue)])).toEqual([['n.a', 1, 3]]);
  });

  test.each([
    ['a list', 'x,y', 'z', z.array(z.string()), [['x', 'y'], ['z']]],
    ['a date', '2020-01-01', '2021-01-01', z.date(), [new Date('2020-01-01'), new Date('2021-01-01')]],
  ])('keeps its halves apart where config.schema makes %s of the value', async (_, first, second, a, outputs) => {
    const schema = z.object({ n: z.object({ a }) });
    const { live, edit } = await liveValuesOf({ 'base.properties': `n.a=${first}\nn.a.b=2` }, { schema });
    const changes = collect(live.changes$);
    await edit(`n.a=${second}\nn.a.b=2`);

    expect(changes.values.flat().map(({ oldValue, newValue }) => [oldValue, newValue])).toEqual([outputs]);
    expect(Object.keys(live.values.getMap('n.a')!)).toEqual(['b']);
  });

  test('is injected in the shape that is declared, and follows edits of each half', async () => {
    class Props extends NacosProperties('n', z.object({ a: nested })) {}
    @Injectable()
    class Holder {
      @NacosValue('n.a') readonly value!: number;
      @NacosValue('n.a', { default: {} }) readonly map!: object;
    }
    const { app, edit } = await boot({ 'orders.yaml': 'n.a: 1\nn.a.b: 2' }, {}, { providers: [Props, Holder] });
    const read = () => [app.get(Holder).value, app.get(Holder).map, app.get(Props).a];
    expect(read()).toEqual([1, { b: 2 }, { b: 2 }]);
    await edit('n.a: 3\nn.a.b: 2');
    expect(read()).toEqual([3, { b: 2 }, { b: 2 }]);
    await edit('n.a: 3\nn.a.b: 4');
    expect(read()).toEqual([3, { b: 4 }, { b: 4 }]);
  });

  test.each<[string, object | undefined, (a: number, b: number) => unknown]>([
    ['no namespace', undefined, (a) => a],
    ['a namespace that lacks it', { other: 0 }, (a) => a],
    ['a namespace that has it as a value', { a: 0 }, (a) => a],
    ['a namespace that has it as a map', { a: { b: 0 } }, (_, b) => ({ b })],
  ])('gives both halves to a ConfigService with %s', async (_, local, expected) => {
    const load = local ? [registerAs('n', () => local)] : [];
    const imports = [withNacosConfig(ConfigModule.forRoot({ ignoreEnvFile: true, load }))];
    const { app, edit } = await boot({ 'orders.yaml': 'n.a: 1\nn.a.b: 2' }, {}, { imports });
    const service = app.get(ConfigService);
    const read = () => [service.get('n.a'), service.get('n.a.b')];
    expect(read()).toEqual([expected(1, 2), 2]);
    await edit('n.a: 3\nn.a.b: 4');
    expect(read()).toEqual([expected(3, 4), 4]);
    service.set('n.a', 5);
    expect(read()).toEqual([5, undefined]);
  });

  test.each([
    [{ 'low.properties': 'a.0=low', 'top.properties': 'a=x,y' }, ['x', 'y']],
    [{ 'low.properties': 'a=x,y', 'top.properties': 'a.0=top' }, ['top']],
    [{ 'low.properties': 'a[0]=low', 'top.properties': 'a=x,y' }, ['x', 'y']],
    [{ 'low.properties': 'a=x,y', 'top.properties': 'a[0]=top' }, ['top']],
  ])('is the list of the higher layer in %j', async (documents, list) => {
    const { live } = await liveValuesOf(documents);

    expect([live.values.convertList('a'), live.read('a', z.array(z.string()))]).toEqual([list, list]);
  });
});

describe('keys of a higher layer below a repeated XML element', () => {
  const TEXTS = '<r><s>a</s><s>b</s></r>';
  const MAPS = '<r><s ip="a" zone="east"/><s ip="b" zone="west"/></r>';

  test.each([
    ['r.s[1]=x', ['a', 'x']],
    ['r.s[2]=x', ['a', 'b', 'x']],
    ['r.s.unit=x', ['a', 'b']],
    ['r.s.unit=x\nr.s[1]=y', ['a', 'y']],
    ['r.s[0]=x', ['x']],
    ['r.s.0=x', ['x']],
    ['r.s=x,y,z', ['x', 'y', 'z']],
  ])('such as %j give the list %j', async (top, list) => {
    const { live } = await liveValuesOf({ 'low.xml': TEXTS, 'top.properties': top });

    expect([live.values.convertList('r.s'), live.read('r.s', z.array(z.string()))]).toEqual([list, list]);
  });

  test('stay in a record beside its last value', async () => {
    const { live } = await liveValuesOf({ 'low.xml': TEXTS, 'top.properties': 'r.s.unit=x' });

    expect(live.read('r', z.record(z.string(), z.string()))).toEqual({ s: 'b', 's.unit': 'x' });
  });

  test('edit one item, and leave the rest', async () => {
    const { live, edit } = await liveValuesOf({ 'low.xml': MAPS, 'top.properties': '' });
    const changes = collect(live.changes$);
    await edit('r.s[1].ip=x');

    expect(live.values.convertList('r.s')).toEqual([
      { ip: 'a', zone: 'east' },
      { ip: 'x', zone: 'west' },
    ]);
    expect(changes.values.flat()).toEqual([{ key: 'r.s[1].ip', type: 'modified', oldValue: 'b', newValue: 'x' }]);
  });

  test('fail a read of the list if they do not say which item they edit', async () => {
    const { live } = await liveValuesOf({ 'low.xml': MAPS, 'top.properties': 'r.s.ip=x' });

    expect(live.get('r.s.ip')).toBe('x');
    expect(() => live.values.convertList('r.s')).toThrow('must be a list');
  });
});

describe('XML elements over the indexed keys of another layer', () => {
  const low = 'r.s[0].ip=a\nr.s[1].ip=b\nr.s[2].ip=c';
  const xml = (...ips: string[]) => `<r>${ips.map((ip) => `<s><ip>${ip}</ip></s>`).join('')}</r>`;

  test.each([[['x']], [['x', 'y']]])('replace the list whole with %j', async (ips) => {
    const { live, edit } = await liveValuesOf({ 'low.properties': low, 'top.xml': '<r/>' });
    const changes = collect(live.changes$);
    await edit(xml(...ips));

    expect(live.values.convertList('r.s')).toEqual(ips.map((ip) => ({ ip })));
    expect([live.get('r.s[0].ip'), live.get('r.s[2].ip')]).toEqual([ips.length > 1 ? 'x' : undefined, undefined]);
    expect(changes.values.flat()).toContainEqual({ key: 'r.s[2].ip', type: 'removed', oldValue: 'c' });
  });

  test('give a change for each key whose value differs, and for no other', async () => {
    const KEYS = ['r.s', 'r.s[0]', 'r.s[1]', 'r.s[2]'].flatMap((key) => [key, `${key}.ip`]);
    const text = fc.constantFrom('a', 'b', '${r.v:none}');
    const properties = fc
      .array(fc.tuple(fc.constantFrom(...KEYS, 'r.s.0', 'r.s.1.ip', 'r.v'), text), { maxLength: 4 })
      .map((entries) => entries.map(([key, value]) => `${key}=${key === 'r.v' ? 'v' : value}`).join('\n'));
    const element = fc.tuple(fc.boolean(), text).map(([isMap, ip]) => `<s>${isMap ? `<ip>${ip}</ip>` : ip}</s>`);
    const elements = fc.array(element, { maxLength: 3 }).map((all) => `<r>${all.join('')}</r>`);
    const stack = fc.record({ 'low.properties': properties, 'mid.xml': elements, 'top.properties': properties });
    const name = fc.constantFrom('low.properties', 'mid.xml', 'top.properties');
    const valueIn = (values: ConfigValues, key: string) => (values.find(key)?.scalar ? values.get(key) : undefined);
    const dotted = (key: string) => key.replace(/\[(\d)]/, '.$1');

    await fc.assert(
      fc.asyncProperty(stack, stack, name, async (first, second, edited) => {
        const { live, edit } = await liveValuesOf(first);
        const before = live.values;
        await edit(second[edited], edited);
        const pairs = KEYS.map((key) => [dotted(key), valueIn(before, key), valueIn(live.values, key)]);
        const expected = pairs.filter(([, older, newer]) => older !== newer);
        const listed = changesBetween(before, live.values)
          .filter(({ key }) => key !== 'r.v')
          .map(({ key, oldValue, newValue }) => [dotted(key), oldValue, newValue]);

        expect(listed).toEqual(expect.arrayContaining(expected));
        expect(listed).toHaveLength(expected.length);
      }),
      { seed: 8848, numRuns: 500 },
    );
  });
});
