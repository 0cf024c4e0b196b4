import type { Attributes, BatchObservableCallback, Meter } from '@opentelemetry/api';
import type { BalancerRegistry } from '../../discovery/balancer/balancer-registry.js';

/** For a name that has never had an instance. Such a name may have come from outside, so it makes no label. */
const UNKNOWN_SERVICE = '(unknown)';

/** Reports calls by service name until the returned function is called. */
export function reportCalls(
  balancers: BalancerRegistry,
  meter: Meter,
  common: Attributes,
  buckets: number[],
): () => void {
  const duration = meter.createHistogram('nacos.call.duration', {
    description: 'The time of a call by service name, with its retries.',
    unit: 's',
    advice: { explicitBucketBoundaries: buckets },
  });
  const retries = meter.createCounter('nacos.call.retries', { description: 'Further tries of calls by service name.' });
  const ejected = meter.createObservableGauge('nacos.call.ejected_instances', {
    description: 'Instances that get no calls just now, because they kept failing.',
  });
  const breaker = meter.createObservableGauge('nacos.call.breaker_open', {
    description: '1 while the circuit breaker is open or half-open.',
  });

  balancers.onCallEnd = (serviceId = UNKNOWN_SERVICE, outcome, durationMs, tries) => {
    duration.record(durationMs / 1000, { ...common, 'nacos.service': serviceId, 'nacos.outcome': outcome });
    if (tries > 1) retries.add(tries - 1, { ...common, 'nacos.service': serviceId });
  };
  const collect: BatchObservableCallback = (result) => {
    for (const pool of balancers.pools.filter(({ isKnown }) => isKnown)) {
      const attributes = { ...common, 'nacos.service': pool.id };
      result.observe(ejected, pool.ejected.size, attributes);
      if (pool.breaker) result.observe(breaker, Number(pool.breaker.state !== 'closed'), attributes);
    }
  };
  meter.addBatchObservableCallback(collect, [ejected, breaker]);
  return () => {
    balancers.onCallEnd = undefined;
    meter.removeBatchObservableCallback(collect, [ejected, breaker]);
  };
}
