import * as v from 'valibot';
import { NacosError } from '../../common/nacos.error.js';
import { checkedText, checkInput, listOf, splitList, textOrList } from '../../common/option-schemas.js';
import { type DocumentVariant, type GrayRule, variantOf } from './gray.js';
import { hostOf } from './instance.js';
import { nameProblem } from './names.js';

/** With one of these, a publish makes a gray variant and leaves the base as it is. */
export interface GrayOptions {
  /** Publishes a beta, which only the clients at these addresses get. It replaces the document's earlier beta. */
  betaIps?: string | readonly string[];
  /** Publishes a variant that only the clients with this tag get. At most 12 characters. */
  tag?: string;
}

/** Nacos takes 16 characters, but it removes a variant by the name `tag_TAG`, which must fit in 16 too. */
const MAX_TAG_LENGTH = 12;

const tagSchema = checkedText((tag) => nameProblem('tag', tag));

const address = v.pipe(v.string(), v.regex(/^[\w.:[\]-]+$/, 'must be an IP address or a host name, not a range'));

// The server compares texts, so a space or brackets around an address would match no client.
const betaIpsSchema = v.pipe(
  textOrList,
  v.transform(splitList),
  listOf(address),
  v.minLength(1, 'must have an address'),
  v.transform((ips) => ips.map((ip) => hostOf({ ip }))),
);

/** A blank value is an error: the server would take it for no rule, and give the content to every client. */
export function checkGrayRule({ betaIps, tag, casMd5 }: GrayOptions & { casMd5?: string }): GrayRule {
  if (casMd5 !== undefined) {
    const message = 'A gray variant takes no casMd5: when it does not match, Nacos writes nothing and reports success.';
    throw new NacosError('INVALID_ARGUMENT', message);
  }
  if (tag === undefined) return { betaIps: checkInput(betaIpsSchema, betaIps, (path) => `The option betaIps${path}`) };
  if (betaIps !== undefined) throw new NacosError('INVALID_ARGUMENT', 'Give betaIps or tag, but not both.');
  const tooLong = `must have at most ${MAX_TAG_LENGTH} characters, because Nacos cannot stop a longer one`;
  return { tag: checkInput(v.pipe(tagSchema, v.maxLength(MAX_TAG_LENGTH, tooLong)), tag, 'The tag') };
}

/** The beta, or with `tag` the variant for that tag. */
export function variantNamed(tag?: string): DocumentVariant {
  return variantOf({ tag: checkInput(v.optional(tagSchema), tag, 'The tag') });
}
