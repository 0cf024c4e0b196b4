/** The largest form that Nacos's web server takes by default. */
export const TOMCAT_FORM_BYTES = 2 * 1024 * 1024;

export function encodeParams(params: object): string {
  return new URLSearchParams(pairsOf(params)).toString();
}

/**
 * Escaping makes Chinese text three times as large. If that would pass Tomcat's limit, only the characters that have a
 * meaning in a form are escaped, and the rest goes as UTF-8, which Tomcat reads too.
 */
export function encodeForm(form: object): Buffer {
  const escaped = encodeParams(form);
  if (escaped.length <= TOMCAT_FORM_BYTES) return Buffer.from(escaped);
  const pairs = pairsOf(form).map(([name, value]) => `${name}=${value.replace(/[%&+]/g, encodeURIComponent)}`);
  return Buffer.from(pairs.join('&'));
}

function pairsOf(params: object): [string, string][] {
  return Object.entries(params).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
}
