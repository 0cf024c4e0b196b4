import * as v from 'valibot';
import type { Page, PageRequest } from '../../common/paging.js';
import type { ListScope, ServiceSummary } from '../protocol/admin.js';
import { pageSchema, parseReply } from './admin-reply.js';
import type { AdminReply, AdminRequest } from './admin-request.js';

const servicesSchema = pageSchema(
  v.object({ name: v.string(), groupName: v.string(), ipCount: v.number(), healthyInstanceCount: v.number() }),
  'serviceList',
);

/** The server matches any part of a group's name, so the page may also have services of other groups. */
export async function readServicePage(
  send: (request: AdminRequest) => Promise<AdminReply>,
  scope: ListScope,
  page: PageRequest,
): Promise<Page<ServiceSummary>> {
  const { namespace, group } = scope;
  // The permission is checked against `groupName`, and the list is filtered by `groupNameParam`.
  const query = { namespaceId: namespace, groupName: group, groupNameParam: group, ...page };
  const reply = await send({
    module: 'naming',
    scope,
    v1: { path: '/ns/catalog/services', query },
    v3: { path: '/ns/service/list', query },
  });
  const { total, items } = parseReply(servicesSchema, reply);
  return {
    total,
    items: items.map(({ name, groupName, ipCount, healthyInstanceCount }) => ({
      name,
      group: groupName,
      namespace,
      instanceCount: ipCount,
      healthyCount: healthyInstanceCount,
    })),
  };
}
