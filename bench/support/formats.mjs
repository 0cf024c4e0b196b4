const FIELDS = ['host', 'port', 'region', 'weight', 'owner', 'enabled'];

const valuesOf = (n) => [
  `host-${n}.example.test`,
  8000 + (n % 999),
  `region-${n % 7}`,
  n / 8,
  `team ${n % 31}`,
  n % 2 > 0,
];
const entriesOf = (n) => valuesOf(n).map((value, index) => [FIELDS[index], value]);
const join = (n, write) =>
  entriesOf(n)
    .map(([name, value]) => write(name, value))
    .join('');

/** For each format: the start of a document, one route of it, and its end. */
const WRITERS = {
  yaml: [
    (version) => `version: ${version}\nroutes:\n`,
    (n) => `  r${n}:\n${join(n, (k, v) => `    ${k}: ${v}\n`)}`,
    '',
  ],
  properties: [(version) => `version=${version}\n`, (n) => join(n, (k, v) => `routes.r${n}.${k}=${v}\n`), ''],
  json: [
    (version) => `{"version": ${version}, "routes": {\n`,
    (n) => `"r${n}": ${JSON.stringify(Object.fromEntries(entriesOf(n)))},\n`,
    '"last": 0}}',
  ],
  xml: [
    (version) => `<app>\n<version>${version}</version>\n<routes>\n`,
    (n) => `  <r${n}>\n${join(n, (k, v) => `    <${k}>${v}</${k}>\n`)}  </r${n}>\n`,
    '</routes>\n</app>',
  ],
};

export const FORMATS = Object.keys(WRITERS);

/** A table of routes of at least this size, with the key `version`. */
export function routesIn(format, bytes, version) {
  const [startOf, routeOf, end] = WRITERS[format];
  let text = startOf(version);
  for (let n = 0; text.length < bytes; n++) text += routeOf(n);
  return text + end;
}
