import * as v from 'valibot';
import { callback, flag, listOf, section, text, textOrList } from '../../lib/common/option-schemas.js';
import { isPlainObject } from '../../lib/config/values/scalar.js';
import type { FixedInstance } from '../../lib/discovery/naming.options.js';
import type { NacosModuleOptions } from '../../lib/nest/nacos.module.js';
import type { McpServerOptions } from '../../lib/registration/mcp/mcp.options.js';
import type { FakeService } from './fake-service.js';

/** `host:port`, or an instance with its weight, health, cluster and metadata. */
export type FakeInstance = FixedInstance;

export interface FakeMcpServer extends McpServerOptions {
  /** The service whose instances serve it: `name`, or `group@@name`. */
  service: string;
}

/** What the fake Nacos holds when the app starts. */
export interface FakeNacosState {
  /** Values, as nested objects or dotted keys. They lie above every document, and below `config.overrides`. */
  config?: object;
  /** Texts by dataId, as the app gets them after its cipher and filters. */
  documents?: Readonly<Record<string, string>>;
  /** Instances by service: `name`, or `group@@name`. */
  services?: Readonly<Record<string, readonly FakeInstance[]>>;
  /** Functions that answer HTTP calls, by service, with no socket. A service with no instances gets one. */
  answers?: Readonly<Record<string, FakeService>>;
  /** Other apps' MCP servers. Of two with one name, the later is the latest version. */
  mcpServers?: readonly FakeMcpServer[];
  /** `false` switches off the check of names and metadata, as `nacos.core.param.check.enabled` does. Default true. */
  paramCheck?: boolean;
}

export interface NacosTestingOptions extends FakeNacosState {
  /** As for `NacosModule.forRoot`: a name, a schema, defaults, imports and so on. */
  options?: NacosModuleOptions;
}

export interface NacosOverrideOptions extends FakeNacosState {
  /** In place of `NACOS_APP_NAME`, for an app whose options give none. */
  appName?: string;
  /** In place of `NACOS_PROFILES`. */
  profiles?: string | readonly string[];
  /** The state for each named `NacosModule`. One that is left out is faked too, and starts empty. */
  modules?: Readonly<Record<string, FakeNacosState>>;
}

const object = v.custom<object>(isPlainObject, 'must be an object');
const mapOf = (value: v.GenericSchema): v.GenericSchema => v.record(v.string(), value, 'must be an object');

const state = {
  config: v.optional(object),
  documents: v.optional(mapOf(v.string('must be text'))),
  services: v.optional(mapOf(listOf(v.unknown()))),
  answers: v.optional(mapOf(callback<FakeService>())),
  mcpServers: v.optional(listOf(object)),
  paramCheck: v.optional(flag),
};

export const forRootSchema = section({ ...state, options: v.optional(object) });
export const overrideSchema = section({
  ...state,
  appName: v.optional(text),
  profiles: v.optional(textOrList),
  modules: v.optional(mapOf(section(state))),
});
