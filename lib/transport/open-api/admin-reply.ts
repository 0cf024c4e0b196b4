import * as v from 'valibot';
import { NacosError } from '../../common/nacos.error.js';
import type { Page } from '../../common/paging.js';
import type { AdminReply } from './admin-request.js';

/** Text that the server may leave out, or send as null or empty. */
export const optionalText = v.pipe(
  v.nullish(v.string(), ''),
  v.transform((text) => text || undefined),
);

/** Most pages have one shape. The naming routes of Nacos 1 and 2 have a `count`, and the items in the field `v1Field`. */
export function pageSchema<T>(item: v.GenericSchema<unknown, T>, v1Field?: string): v.GenericSchema<unknown, Page<T>> {
  return v.pipe(
    v.record(v.string(), v.unknown()),
    v.transform((body): unknown =>
      v1Field && v1Field in body
        ? { total: body.count, items: body[v1Field] }
        : { total: body.totalCount, items: body.pageItems },
    ),
    v.object({ total: v.number(), items: v.array(item) }) as v.GenericSchema<unknown, Page<T>>,
  );
}

/** The error leaves out the reply, which may hold config. */
export function parseReply<T>(schema: v.GenericSchema<unknown, T>, { body }: AdminReply): T {
  const result = v.safeParse(schema, body, { abortEarly: true });
  if (result.success) return result.output;
  throw new NacosError('NOT_SUPPORTED', "The server's reply is not that of the admin API of Nacos 1, 2 or 3.");
}
