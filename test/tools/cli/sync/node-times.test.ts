import { expect, jest, test } from '@jest/globals';
import { DocumentAdmin } from '../../../../lib/admin/document-admin.js';
import { pulled, setUp } from './support.js';

/** As on a node of a cluster on embedded storage, which applied each change 5 s late. */
function onLateNode<T>(command: () => Promise<T>): Promise<T> {
  const read = Reflect.get(DocumentAdmin.prototype, 'read');
  const spy = jest.spyOn(DocumentAdmin.prototype, 'read').mockImplementation(async function (
    this: DocumentAdmin,
    ...args
  ) {
    const document = await read.apply(this, args);
    return document && { ...document, modifiedAt: new Date(document.modifiedAt!.getTime() + 5000) };
  });
  return command().finally(() => spy.mockRestore());
}

test('a version that was pulled from one node is no conflict on another', async () => {
  const { run, save, local, served } = await setUp({ a: 'first' });
  await onLateNode(() => run('pull'));
  save('a', 'second');
  expect([(await run('pull')).code, local('a')]).toEqual([0, 'second']);
  expect([(await run('push')).code, await served('a')]).toEqual([0, 'second']);
});

test('a quick return to the pulled text is still a conflict on another node', async () => {
  const { nacos, run, save, served } = await pulled({ a: 'first' });
  await nacos.publish('a', 'bad');
  await nacos.publish('a', 'first');
  save('a', 'second');
  expect([(await onLateNode(() => run('push'))).code, await served('a')]).toEqual([6, 'first']);
});
