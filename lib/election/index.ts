export type { Election, ElectionOptions, LeaseContext, LockOptions } from './election.types.js';
export { LeaderElection } from './leader-election.js';
