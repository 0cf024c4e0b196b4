import { describe, expect, it } from '@jest/globals';
import { cleanup } from '../support/cleanup.js';
import { eventually } from '../support/wait.js';
import { connect, differs, transportsAndDouble, unique } from './target.js';

describe.each(transportsAndDouble)('gray releases over %s', (transport) => {
  /** A published base, an operator, and an app with these options that imports the document. */
  async function arrange(options: object) {
    const dataId = `${unique('gray')}.yaml`;
    const operator = await connect(transport);
    cleanup(() => operator.config.removeConfig(dataId));
    await operator.config.publishConfig(dataId, 'limit: 1');
    await eventually(async () => expect(await operator.config.getConfig(dataId)).toBe('limit: 1'));
    const app = await connect(transport, { ...options, config: { imports: [dataId] } });
    const stop = (variant: 'beta' | `tag:${string}`) =>
      operator.transport.config.stopGray({ dataId, group: 'DEFAULT_GROUP', namespace: 'public' }, variant);
    const gets = (limit: number, variant?: string) =>
      eventually(() =>
        expect([app.config.get('limit'), app.config.explain('limit')?.variant]).toEqual([limit, variant]),
      );
    return { dataId, operator: operator.config, app: app.config, stop, gets };
  }

  if (differs('has no gray releases', transport)) {
    it('refuses to publish or stop a variant, and leaves the base as it is', async () => {
      const { dataId, operator, stop } = await arrange({});
      const refusal = { code: 'NOT_SUPPORTED' };
      await expect(operator.publishConfig(dataId, 'limit: 2', { betaIps: '127.0.0.9' })).rejects.toMatchObject(refusal);
      await expect(operator.publishConfig(dataId, 'limit: 2', { tag: 'blue' })).rejects.toMatchObject(refusal);
      await expect(stop('beta')).rejects.toMatchObject(refusal);
      await expect(stop('tag:blue')).rejects.toMatchObject(refusal);
      expect(await operator.getConfig(dataId)).toBe('limit: 1');
    });
    return;
  }

  it('gives a beta to the app that registers the address, marked, until it is stopped', async () => {
    const { dataId, operator, app, stop, gets } = await arrange({
      naming: { register: { ip: '127.0.0.9', auto: false } },
    });
    await operator.publishConfig(dataId, 'limit: 2', { betaIps: '127.0.0.8, 127.0.0.9' });
    await gets(2, 'beta');
    expect(await app.getDocument(dataId)).toMatchObject({ content: 'limit: 2', variant: 'beta' });
    const base = await app.getDocument(dataId, { base: true });
    expect(base).toEqual(await operator.getDocument(dataId));
    expect(base).toMatchObject({ content: 'limit: 1' });

    await app.publishConfig(dataId, 'limit: 3', differs('ignores casMd5', transport) ? {} : { casMd5: base!.md5 });
    await eventually(async () => expect(await operator.getConfig(dataId)).toBe('limit: 3'));
    expect(await app.getConfig(dataId)).toBe('limit: 2');
    await stop('beta');
    await gets(3);
    await stop('beta');
    expect(await operator.getConfig(dataId)).toBe('limit: 3');
  });

  it('gives a tagged variant to the app with the tag, and the base before and after', async () => {
    const { dataId, operator, app, stop, gets } = await arrange({ tag: 'blue:1' });
    await gets(1);
    await operator.publishConfig(dataId, 'limit: 4', { tag: 'green' });
    cleanup(() => stop('tag:green'));
    await operator.publishConfig(dataId, 'limit: 2', { tag: 'blue:1' });
    if (differs('ignores tags', transport)) expect(await app.getConfig(dataId)).toBe('limit: 1');
    else await gets(2, 'tag:blue:1');
    expect(await operator.getConfig(dataId)).toBe('limit: 1');
    await stop('tag:blue:1');
    await gets(1);
    await stop('tag:blue:1');
  });

  it('keeps the values, and drops the mark, when a beta is promoted', async () => {
    const { dataId, operator, stop, gets } = await arrange({ clientIp: '127.0.0.9' });
    await operator.publishConfig(dataId, 'limit: 2', { betaIps: ['127.0.0.9'] });
    await gets(2, 'beta');
    await operator.publishConfig(dataId, 'limit: 2');
    await eventually(async () => expect(await operator.getConfig(dataId)).toBe('limit: 2'));
    await stop('beta');
    await gets(2);
  });
});
