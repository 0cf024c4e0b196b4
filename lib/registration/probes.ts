import type { IncomingMessage } from 'node:http';

const PROBE_AGENT =
  /^(?:kube-probe|Prometheus|vm_promscrape|Blackbox|Nacos-Server|GoogleHC|Envoy\/HC)|Health[- ]?Check/i;
/** Under a prefix such as `/api/v1` too. The prefix is limited, so that `/devices/7/health` stays a call. */
const PROBE_PATH =
  /^(?:\/(?:api|v\d+|-))*\/(?:actuator|health(?:z|y|-?check)?|live(?:z|ness)?|read(?:yz?|iness)|metrics|ping)(?:[/?]|$)/i;
/** The reports that replicas send to each other. */
const OWN_PATH = '/nacos-nest/';

/** Probes go on for as long as the process lives, so they are no reason to keep serving. */
export function isProbe({ method, url = '', headers }: IncomingMessage): boolean {
  if (method !== 'GET' && method !== 'HEAD') return url.startsWith(OWN_PATH);
  return PROBE_PATH.test(url) || PROBE_AGENT.test(headers['user-agent'] ?? '');
}
