export type Environment = Readonly<Record<string, string | undefined>>;

type Options = Record<string, unknown>;

/** Options with the variables filled in, and for each such option the variable that it came from. */
export interface Merged {
  readonly options: Options;
  readonly variables: Map<string, string>;
}

const ADDRESS_OPTIONS = ['serverAddr', 'endpoint', 'clusterConf'];
const CREDENTIAL_VARIABLES = {
  username: 'NACOS_USERNAME',
  password: 'NACOS_PASSWORD',
  accessKey: 'NACOS_ACCESS_KEY',
  secretKey: 'NACOS_SECRET_KEY',
};
const YES = /^(?:true|yes|on|1)$/i;
const NO = /^(?:false|no|off|0)$/i;

/**
 * Options win, except over a variable that switches something off. Only the names here are read: Kubernetes sets
 * `NACOS_PORT` and the like for a service named nacos.
 */
export function mergeEnvironment(given: Options, env: Environment, isNamed: boolean): Merged {
  const merged: Merged = { options: { ...given }, variables: new Map() };
  const fill = (path: string, variable: string, convert?: (text: string) => unknown): void =>
    fillFrom(merged, env, path, variable, convert);
  const hasAddress = (): boolean => ADDRESS_OPTIONS.some((name) => merged.options[name] !== undefined);

  if (switchesOff(env.NACOS_ENABLED) && given.enabled !== false) delete merged.options.enabled;
  fill('enabled', 'NACOS_ENABLED', toFlag);
  // A further module with its own address is for another cluster, which must not get this one's password.
  if (!isNamed || !hasAddress()) {
    if (!hasAddress()) {
      fill('serverAddr', 'NACOS_SERVER_ADDR');
      fill('endpoint', 'NACOS_ENDPOINT');
    }
    if (!hasAddress()) fill('endpoint', 'ALIBABA_ALIWARE_ENDPOINT_URL');
    fill('namespace', 'NACOS_NAMESPACE');
    fill('namespace', 'ALIBABA_ALIWARE_NAMESPACE');
    fill('transport', 'NACOS_TRANSPORT');
    if (given.credentials === undefined) {
      for (const [name, variable] of Object.entries(CREDENTIAL_VARIABLES)) fill(name, variable);
    }
  }
  fill('cacheDir', 'NACOS_CACHE_DIR', (text) => (NO.test(text.trim()) ? false : text));
  fill('cacheDir', 'JM_SNAPSHOT_PATH');
  fill('appName', 'NACOS_APP_NAME');
  fill('profiles', 'NACOS_PROFILES');
  fill('tag', 'NACOS_TAG');
  fillSection(merged, 'naming', (naming) => {
    fillFrom(naming, env, 'drainMs', 'NACOS_DRAIN_MS', toNumber);
    fillRegistration(naming, env, isNamed);
  });
  fillSection(merged, 'config', (config) => {
    fillSwitch(config, env, 'acknowledge', 'NACOS_ACKNOWLEDGE', isNamed);
    // A laptop that runs with the settings of production must never be a rollout's first step.
    if (switchesOff(env.NACOS_REGISTER)) config.options.acknowledge = false;
  });
  return merged;
}

function fillSection(merged: Merged, path: string, fill: (section: Merged) => void): void {
  const { [path]: given = {} } = merged.options;
  if (!isSection(given)) return;
  const section: Merged = { options: { ...given }, variables: new Map() };
  fill(section);
  merged.options[path] = section.options;
  for (const [name, variable] of section.variables) merged.variables.set(`${path}.${name}`, variable);
}

/** For what writes to Nacos. A further module is often for a cluster that the app only reads, so no variable turns it on. */
function fillSwitch(section: Merged, env: Environment, name: string, variable: string, isNamed: boolean): void {
  const isOff = switchesOff(env[variable]);
  if (isOff && section.options[name] !== false) delete section.options[name];
  if (!isNamed || isOff) fillFrom(section, env, name, variable, toFlag);
}

function fillRegistration(naming: Merged, env: Environment, isNamed: boolean): void {
  fillSwitch(naming, env, 'register', 'NACOS_REGISTER', isNamed);
  const { register } = naming.options;
  if (isNamed || !(register === undefined || register === true || isSection(register))) return;
  // An address alone only says where the app would register.
  const given = isSection(register) ? register : { auto: register === true };
  const address: Merged = { options: { ...given }, variables: new Map() };
  if (!given.networkInterface && !given.subnet) fillFrom(address, env, 'ip', 'NACOS_REGISTER_IP');
  fillFrom(address, env, 'port', 'NACOS_REGISTER_PORT', toNumber);
  if (address.variables.size > 0) naming.options.register = address.options;
  for (const [name, variable] of address.variables) naming.variables.set(`register.${name}`, variable);
}

/** Anything but `true` wins over the option: `false` always switches off, and a misspelt `false` must give an error. */
function switchesOff(variable: string | undefined): boolean {
  return toFlag(variable?.trim() || 'true') !== true;
}

function isSection(value: unknown): value is Options {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Other text stays text, so that the check of the options refuses it by name. */
function toFlag(text: string): unknown {
  if (YES.test(text.trim())) return true;
  return NO.test(text.trim()) ? false : text;
}

function toNumber(text: string): unknown {
  return /^\s*\d+\s*$/.test(text) ? Number(text) : text;
}

function fillFrom(
  { options, variables }: Merged,
  env: Environment,
  name: string,
  variable: string,
  convert: (text: string) => unknown = (text) => text,
): void {
  // A line end comes from a CRLF env file or a secret made with echo. It is never part of the value.
  const text = env[variable]?.replace(/[\r\n]+$/, '');
  if (options[name] !== undefined || !text?.trim()) return;
  options[name] = convert(text);
  variables.set(name, variable);
}
