const INT_MAX = 2 ** 31 - 1;

/** Nacos's Distro hash, which is Java's `String.hashCode` made non-negative. */
export function distroHash(key: string): number {
  let hashCode = 0;
  for (let index = 0; index < key.length; index++) hashCode = (Math.imul(hashCode, 31) + key.charCodeAt(index)) | 0;
  return Math.abs(hashCode % INT_MAX);
}

/** Everyone who has the same list, in the same order, gets the same answer. */
export function ownerAmong<T>(members: readonly T[], key: string): T | undefined {
  return members[distroHash(key) % members.length];
}
