import * as v from 'valibot';
import { accepting, checkInput, listOf, section, text } from '../../common/option-schemas.js';
import type { McpTool, McpToolState } from '../../transport/protocol/mcp.js';
import { PROTOCOLS_WITH_URL } from './endpoints.js';

/** One version of an MCP server. */
export interface McpServerInfo {
  readonly name: string;
  readonly version: string;
  readonly description?: string;
  /** `mcp-streamable` or `mcp-sse`. A server of another protocol, such as `stdio`, has no URL. */
  readonly protocol: string;
  /** `false` when an operator has switched the server off. It then has no URL. */
  readonly enabled: boolean;
  readonly tools: readonly McpToolState[];
  /** One for each instance that takes calls and serves this version, sorted. */
  readonly urls: readonly string[];
}

export interface ResolvedMcpServer extends McpServerInfo {
  /** One of `urls`, at random by weight, from this app's cluster if it has any. */
  readonly url: string;
}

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

const tools = v.pipe(
  listOf(tool),
  v.check((all) => new Set(all.map(({ name }) => name)).size === all.length, 'has two tools of one name'),
);

const serverSchema = section({
  /** By default Nacos takes up to 64 letters, digits, `-` and `_`. */
  name: word,
  /** Nacos never changes a version that it has. Raise it when the tools or the path change. */
  version: word,
  /** Where this app serves MCP, such as `/mcp`. Include a global prefix. */
  path: v.pipe(
    text,
    v.regex(/^[^\s:]+$/, 'must be a path such as /mcp'),
    v.transform((path) => path.replace(/^\/?/, '/')),
  ),
  /** As in the result of `tools/list`. */
  tools: accepting<readonly McpTool[]>()(tools),
  description: v.optional(v.string('must be text')),
  /** `mcp-sse` is for the older HTTP+SSE transport. Default: `mcp-streamable`. */
  protocol: v.optional(v.picklist(PROTOCOLS_WITH_URL, 'must be mcp-streamable or mcp-sse'), 'mcp-streamable'),
});

const lookupSchema = section({
  name: text,
  /** Default: the latest version, or while no instance serves that, the last released one that is served. */
  version: v.optional(text),
});

export interface McpServerOptions extends v.InferInput<typeof serverSchema> {}
export interface McpLookupOptions extends Omit<McpLookup, 'name'> {}
export type CheckedServer = v.InferOutput<typeof serverSchema>;
export type McpLookup = v.InferOutput<typeof lookupSchema>;

function describeField(path: string): string {
  return `The MCP server${path && `'s ${path}`}`;
}

export function checkServer(server: McpServerOptions): CheckedServer {
  return checkInput(serverSchema, server, describeField);
}

export function checkLookup(name: string, options: McpLookupOptions): McpLookup {
  return checkInput(lookupSchema, { ...options, name }, describeField);
}
