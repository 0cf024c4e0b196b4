import type { ChannelOptions, connectivityState as State, experimental } from '@grpc/grpc-js';
import { messageOf } from '../../common/nacos.error.js';
import type { LaneOptions } from '../../discovery/balancer/call.options.js';
import { Lanes, NO_LANE, preferring } from '../../discovery/balancer/candidates.js';
import { roundRobin } from '../../discovery/balancer/strategies.js';
import type { Instance } from '../../transport/protocol/instance.js';
import { grpc } from './grpc-js.js';

export const BALANCER_NAME = 'nacos_weighted';

/** What the resolver tells the balancer. grpc-js hands endpoints on as they are. */
export interface NacosEndpoint extends experimental.Endpoint {
  readonly instance: Instance;
  readonly target: { readonly service: string; readonly lanes?: LaneOptions };
}

export class BalancerConfig implements experimental.TypedLoadBalancingConfig {
  static createFromJson(): BalancerConfig {
    return new BalancerConfig();
  }

  getLoadBalancerName(): string {
    return BALANCER_NAME;
  }

  toJsonObject(): object {
    return { [BALANCER_NAME]: {} };
  }
}

/** Round robin by Nacos's weights and lanes, over the instances that are connected. grpc-js's own policies know neither. */
export class WeightedBalancer implements experimental.LoadBalancer {
  private leaves = new Map<Instance, experimental.LeafLoadBalancer>();
  private target?: NacosEndpoint['target'];
  private lastError = 'no instance is known';
  private isUpdating = false;
  private readonly childHelper: experimental.ChannelControlHelper;

  constructor(private readonly helper: experimental.ChannelControlHelper) {
    this.childHelper = grpc.experimental.createChildChannelControlHelper(helper, {
      updateState: (_state, _picker, error) => {
        this.lastError = error ?? this.lastError;
        if (!this.isUpdating) this.report();
      },
    });
  }

  updateAddressList(
    endpoints: experimental.StatusOr<experimental.Endpoint[]>,
    _config: experimental.TypedLoadBalancingConfig,
    options: ChannelOptions,
  ): boolean {
    if (!endpoints.ok) {
      this.lastError = endpoints.error.details;
      this.report();
      return true;
    }
    const before = [...this.leaves.values()];
    this.isUpdating = true;
    // The new leaves take over the open connections, since grpc-js shares those by address.
    this.leaves = new Map(
      (endpoints.value as NacosEndpoint[]).map((endpoint) => {
        const leaf = new grpc.experimental.LeafLoadBalancer(endpoint, this.childHelper, options, '');
        leaf.startConnecting();
        this.target = endpoint.target;
        return [endpoint.instance, leaf];
      }),
    );
    for (const leaf of before) leaf.destroy();
    this.isUpdating = false;
    this.report();
    return true;
  }

  exitIdle(): void {
    const { IDLE } = grpc.connectivityState;
    for (const leaf of this.leaves.values()) if (leaf.getConnectivityState() === IDLE) leaf.exitIdle();
  }

  resetBackoff(): void {}

  destroy(): void {
    for (const leaf of this.leaves.values()) leaf.destroy();
    this.leaves = new Map();
  }

  getTypeName(): string {
    return BALANCER_NAME;
  }

  private report(): void {
    const { READY, CONNECTING, IDLE, TRANSIENT_FAILURE } = grpc.connectivityState;
    const states = new Set([...this.leaves.values()].map((leaf) => leaf.getConnectivityState()));
    const state = [READY, CONNECTING, IDLE].find((one) => states.has(one));
    if (state === undefined) {
      const picker = new grpc.experimental.UnavailablePicker({ details: this.lastError });
      return this.helper.updateState(TRANSIENT_FAILURE, picker, this.lastError);
    }
    this.helper.updateState(state, this.buildPicker(), null);
    this.exitIdle();
  }

  private buildPicker(): experimental.Picker {
    const { READY, TRANSIENT_FAILURE } = grpc.connectivityState;
    const { leaves } = this;
    const { service, lanes: laneOptions } = this.target!;
    const stateOf = (instance: Instance): State => leaves.get(instance)!.getConnectivityState();
    const lanes = new Lanes(service, [...leaves.keys()], laneOptions?.metadata, (tiers) => {
      // A leaf that is still connecting queues the call, and one that has failed says why.
      const tier = tiers.find((each) => each.some((one) => stateOf(one) !== TRANSIENT_FAILURE)) ?? tiers[0]!;
      const connected = preferring(tier, (one) => stateOf(one) !== TRANSIENT_FAILURE);
      return roundRobin(preferring(connected, (one) => stateOf(one) === READY));
    });
    return {
      pick: (args) => {
        const lane = (laneOptions && args.metadata.get(laneOptions.header)[0]?.toString().trim()) ?? NO_LANE;
        try {
          return leaves.get(lanes.getPicker(lane)())!.getPicker().pick(args);
        } catch (error) {
          return new grpc.experimental.UnavailablePicker({ details: messageOf(error) }).pick(args);
        }
      },
    };
  }
}
