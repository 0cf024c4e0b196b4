/** The group of the documents behind elections and locks. Whatever copies or deletes documents must leave it alone. */
export const LEASE_GROUP = 'NACOS_NEST_LEASES';
