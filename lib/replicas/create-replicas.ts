export { createMembership as createReplicas } from './create-membership.js';
