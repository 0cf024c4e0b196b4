/** Loopback addresses that nobody dials, with the metadata of a Spring Cloud app. One in ten is a canary. */
export function instancesOf(count) {
  return Array.from({ length: count }, (_, n) => ({
    ip: `127.0.${n % 200}.${1 + ((n * 7) % 250)}`,
    port: 1 + n,
    weight: 1 + (n % 3),
    metadata: {
      'preserved.register.source': 'SPRING_CLOUD',
      version: `v${1 + (n % 2)}`,
      ...(n % 10 === 9 && { lane: 'canary' }),
    },
  }));
}

export const anyOf = (instances) => instances[Math.floor(Math.random() * instances.length)];
export const ofVersion1 = (instances) => instances.filter(({ metadata }) => metadata.version === 'v1');
