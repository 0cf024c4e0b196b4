import { quote } from '../../common/log.js';
import { NacosError } from '../../common/nacos.error.js';
import { PROBLEM_KINDS, type ProblemKind } from '../../common/problems.js';
import type { Host } from '../../registration/host.js';
import type { NacosStatus } from './nacos-status.js';
import type { NacosSummary } from './status.types.js';

export interface NacosHealthOptions {
  /** The problems that make the check `down`. Default: none, since a restart cures none and loses what the app holds. */
  failOn?: readonly ProblemKind[];
}

// A type, not an interface: only that fits the index signature in Terminus's result.
export type NacosHealth = {
  /** Terminus 11 drops a result with any other status, so `degraded` is given in `state`. */
  readonly status: 'up' | 'down';
} & Pick<NacosSummary, 'state' | 'since' | 'problems'>;

/** A health indicator for Terminus 11 and 12, or for a route of your own. It sends nothing to Nacos. */
export class NacosHealthIndicator {
  /** @internal */
  constructor(
    private readonly status: NacosStatus,
    private readonly host: Pick<Host, 'isDraining'>,
  ) {}

  /** For Terminus: `health.check([() => nacos.isHealthy()])`. It is `down` from the start of the drain. */
  isHealthy<Key extends string = 'nacos'>(
    key: Key = 'nacos' as Key,
    { failOn = [] }: NacosHealthOptions = {},
  ): Record<Key, NacosHealth> {
    const unknown = failOn.find((kind) => !PROBLEM_KINDS.includes(kind));
    if (unknown !== undefined) {
      throw new NacosError('INVALID_ARGUMENT', `failOn has ${quote(unknown)}. It takes ${PROBLEM_KINDS.join(', ')}.`);
    }
    const { state, since, problems } = this.status.summary();
    const isDown = state === 'closed' || this.host.isDraining || problems.some(({ kind }) => failOn.includes(kind));
    const health: NacosHealth = { status: isDown ? 'down' : 'up', state, ...(since && { since }), problems };
    return { [key]: health } as Record<Key, NacosHealth>;
  }
}
