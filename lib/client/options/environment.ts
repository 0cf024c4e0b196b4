export type Environment = Readonly<Record<string, string | undefined>>;

type Options = Record<string, unknown>;

/** Options with the variables filled in, and for the path of each such option the variable that it came from. */
type Merged = { readonly options: Options; readonly variables: Map<string, string> };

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
  const options = { ...given };
  const naming = copySection(options, 'naming');
  const config = copySection(options, 'config');
  const address: Options = isSection(naming.register) ? { ...naming.register } : {};
  const sections: Record<string, Options> = { '': options, naming, config, 'naming.register': address };
  const variables = new Map<string, string>();

  /** With `wins`, the variable also replaces an option, unless that is `false`. */
  const fill = (path: string, variable: string, convert: (text: string) => unknown = String, wins = false): void => {
    const steps = path.split('.');
    const [name, section] = [steps.pop()!, sections[steps.join('.')]!];
    // A line end comes from a CRLF env file or a secret made with echo. It is never part of the value.
    const text = env[variable]?.replace(/[\r\n]+$/, '');
    if (!text?.trim() || (wins ? section[name] === false : section[name] !== undefined)) return;
    section[name] = convert(text);
    variables.set(path, variable);
  };
  /** For what writes to Nacos. A further module is often for a cluster that the app only reads, so no variable turns it on. */
  const fillSwitch = (path: string, variable: string): void => {
    if (!isNamed || switchesOff(env[variable])) fill(path, variable, toFlag, switchesOff(env[variable]));
  };
  const hasAddress = (): boolean => ADDRESS_OPTIONS.some((name) => options[name] !== undefined);

  fill('enabled', 'NACOS_ENABLED', toFlag, switchesOff(env.NACOS_ENABLED));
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
  fillSwitch('config.acknowledge', 'NACOS_ACKNOWLEDGE');
  // A laptop that runs with the settings of production must never be a rollout's first step.
  if (switchesOff(env.NACOS_REGISTER)) config.acknowledge = false;
  fill('naming.drainMs', 'NACOS_DRAIN_MS', toNumber);
  fillSwitch('naming.register', 'NACOS_REGISTER');
  if (!isNamed && (naming.register === undefined || naming.register === true || isSection(naming.register))) {
    if (!address.networkInterface && !address.subnet) fill('naming.register.ip', 'NACOS_REGISTER_IP');
    fill('naming.register.port', 'NACOS_REGISTER_PORT', toNumber);
    if (isSection(naming.register)) naming.register = address;
    // An address alone only says where the app would register.
    else if (Object.keys(address).length > 0) naming.register = { ...address, auto: naming.register === true };
  }
  return { options, variables };
}

/** Puts a copy in the section's place. What is no section stays, for the check of the options to refuse. */
function copySection(options: Options, name: string): Options {
  const { [name]: given = {} } = options;
  return isSection(given) ? (options[name] = { ...given }) : {};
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
