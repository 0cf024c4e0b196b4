/** The work to share out, such as one nightly report for each customer. */
export const KEYS: readonly string[] = Array.from({ length: 1000 }, (_, index) => `customer-${index}`);
