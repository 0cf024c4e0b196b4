export { LeaderOnly, type LeaderOnlyOptions } from './leader-only.decorator.js';
