import type { Call } from '../../discovery/balancer/call.js';
import type { CallSettings } from '../../discovery/balancer/call.options.js';
import type { NamingService } from '../../discovery/naming.service.js';
import { type Reply, type Send, Sender } from '../../common/http/sender.js';
import { HttpPlan, type ServiceRequest } from './http-plan.js';
import { withoutPort } from './service-url.js';

/** Gives what carries the requests to a service. With nothing, they go over the network. */
export type CallTransport = (serviceId: string) => Send | undefined;

export interface HttpCall {
  readonly call: Call<Reply>;
  readonly plan: HttpPlan;
}

/** HTTP calls by service name. `NacosHttpService`, its `fetch` and `@ServiceClient` are thin layers over it. */
export class ServiceHttp {
  private ownSender?: Sender;

  constructor(
    private readonly naming: NamingService,
    readonly settings: CallSettings,
    private readonly transport?: CallTransport,
  ) {}

  get sender(): Sender {
    return (this.ownSender ??= new Sender(this.settings));
  }

  /** Throws if the name cannot be a service's, or the app has closed. */
  start(request: ServiceRequest): HttpCall {
    const { service, options } = request;
    const balancer = this.naming.openBalancer(service, options);
    try {
      // A URL that was written for DNS has a port. A service may have a colon in its name, though.
      const shortName = withoutPort(service);
      const otherwise = shortName === service ? undefined : this.naming.openBalancer(shortName, options);
      const send = this.transport?.(balancer.pool.id) ?? (otherwise && this.transport?.(otherwise.pool.id));
      const plan = new HttpPlan(request, send ?? request.send ?? this.sender.send);
      const call = balancer.start(plan, otherwise);
      otherwise?.close();
      return { call, plan };
    } finally {
      balancer.close();
    }
  }

  close(): void {
    this.ownSender?.close();
  }
}
