import type { IncomingMessage } from 'node:http';
import { unescape } from 'node:querystring';
import { MAX_CONTENT_LENGTH } from '../../memory/documents.js';
import { badRequest, Refusal } from '../../memory/refusal.js';

/** The largest document, with every byte percent-encoded, and room for the other fields. */
export const MAX_BODY_BYTES = 3 * MAX_CONTENT_LENGTH + 64 * 1024;

/** As many as Tomcat takes. */
const MAX_FIELDS = 10_000;
/** Small fields may be split or parsed as JSON, which takes up to fifty times their size. */
const MAX_SMALL_FIELD_BYTES = 256 * 1024;
const LARGE_FIELDS = new Set(['content', 'Listening-Configs']);
const PLUS = 0x2b;
const SPACE = 0x20;

/** Changes `bytes`. `URLSearchParams` would take some 60 bytes of heap for each `+`. */
export function decodeFormText(bytes: Buffer): string {
  for (let index = 0; index < bytes.length; index++) if (bytes[index] === PLUS) bytes[index] = SPACE;
  return unescape(bytes.toString());
}

/** A URL-encoded form. Values stay bytes until they are asked for, so fields that no route reads take no heap. */
export class Form {
  private readonly fields = new Map<string, Buffer>();

  constructor(bytes: Buffer) {
    for (let start = 0, count = 1; start < bytes.length; count++) {
      if (count > MAX_FIELDS) throw badRequest(`The form is over the limit of ${MAX_FIELDS} fields.`);
      const field = upTo('&', bytes.subarray(start));
      const encodedName = upTo('=', field);
      const name = encodedName.length > MAX_SMALL_FIELD_BYTES ? '' : decodeFormText(encodedName);
      if (field.length > MAX_SMALL_FIELD_BYTES && !LARGE_FIELDS.has(name)) {
        throw badRequest(`A field of the form is over the limit of ${MAX_SMALL_FIELD_BYTES} bytes.`);
      }
      if (!this.fields.has(name)) this.fields.set(name, field.subarray(encodedName.length + 1));
      start += field.length + 1;
    }
  }

  /** The first value with that name. */
  get(name: string): string | undefined {
    const value = this.fields.get(name);
    return value && decodeFormText(value);
  }
}

function upTo(separator: string, bytes: Buffer): Buffer {
  const index = bytes.indexOf(separator);
  return index < 0 ? bytes : bytes.subarray(0, index);
}

/** Refuses by the declared length before it reads, and otherwise as soon as the limit is passed. */
export async function readForm(message: IncomingMessage): Promise<Form> {
  const checkSize = (bytes: number): void => {
    if (bytes > MAX_BODY_BYTES)
      throw new Refusal(413, `The request body is over the limit of ${MAX_BODY_BYTES} bytes.`);
  };
  checkSize(Number(message.headers['content-length']));
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of message.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    checkSize((size += chunk.length));
    chunks.push(chunk);
  }
  const isForm = /^application\/x-www-form-urlencoded/i.test(message.headers['content-type'] ?? '');
  return new Form(Buffer.concat(isForm ? chunks : []));
}
