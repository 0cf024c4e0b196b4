export type { Election, ElectionOptions, LeaseContext, LeaseStatus, LockOptions } from './election.types.js';
export { LeaderElection } from './leader-election.js';
