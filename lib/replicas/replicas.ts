export type { Membership as Replicas } from './membership.js';
