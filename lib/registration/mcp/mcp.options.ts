import * as v from 'valibot';
import { checkInput, listOf, section, text } from '../../common/option-schemas.js';
import type { McpLookupOptions, McpServerOptions } from './mcp.types.js';

/** Commas separate the versions in an instance's metadata. The server judges the rest. */
const word = v.pipe(text, v.regex(/^[^\s,\p{Cc}]+$/u, 'must hold no white space or comma'));

const tool = v.object(
  {
    name: text,
    description: v.optional(v.string('must be text')),
    inputSchema: v.pipe(
      v.looseObject({ type: v.literal('object') }, 'must be a JSON Schema'),
      // A Zod object has that `type` too.
      v.check(
        (schema) => !('~standard' in schema || 'def' in schema),
        'must be a JSON Schema, as z.toJSONSchema gives',
      ),
      // As it will come back from Nacos.
      v.transform((schema) => JSON.parse(JSON.stringify(schema)) as object),
    ),
  },
  'is required',
);

const serverSchema = section({
  name: word,
  version: word,
  path: v.pipe(
    text,
    v.regex(/^[^\s:]+$/, 'must be a path such as /mcp'),
    v.transform((path) => path.replace(/^\/?/, '/')),
  ),
  tools: v.pipe(
    listOf(tool),
    v.check((tools) => new Set(tools.map(({ name }) => name)).size === tools.length, 'has two tools of one name'),
  ),
  description: v.optional(v.string('must be text')),
  protocol: v.optional(
    v.picklist(['mcp-streamable', 'mcp-sse'], 'must be mcp-streamable or mcp-sse'),
    'mcp-streamable',
  ),
});

const lookupSchema = section({ name: text, version: v.optional(text) });

export type CheckedServer = McpServerOptions & Required<Pick<McpServerOptions, 'protocol'>>;
export type McpLookup = McpLookupOptions & { name: string };

function describeField(path: string): string {
  return `The MCP server${path && `'s ${path}`}`;
}

export function checkServer(server: McpServerOptions): CheckedServer {
  return checkInput(serverSchema, server, describeField);
}

export function checkLookup(name: string, options: McpLookupOptions): McpLookup {
  return checkInput(lookupSchema, { ...options, name }, describeField);
}
