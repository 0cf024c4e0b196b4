/** YAML of at least this size: sections of ten keys, with numbers and texts. */
export function yamlOf(bytes, prefix = 'section') {
  let text = '';
  for (let section = 0; text.length < bytes; section++) {
    text += `${prefix}${section}:\n`;
    for (let key = 0; key < 10; key++) text += `  key${key}: ${key % 2 ? section * key : `value-${section}-${key}`}\n`;
  }
  return text;
}
