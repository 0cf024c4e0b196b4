import { expect, test } from '@jest/globals';
import { formatOf, formatOfFile } from '../../lib/config/formats/parse-document.js';
import { failureOf, parse } from './support.js';

test.each([
  ['A=1', '1'],
  ['\ufeff\r\n# note\r\n  export A = two words  \r\n', 'two words'],
  ['A=', ''],
  ['A= # note', ''],
  ['A=p#1 # note', 'p#1'],
  ['A="p #1" # note', 'p #1'],
  ['A="one\\ntwo \\"2\\" C:\\dir"', 'one\ntwo "2" C:\\dir'],
  ["A='one\\ntwo'", 'one\\ntwo'],
  ['A="one\ntwo"\n', 'one\ntwo'],
  ['A=`it\'s "so"`', 'it\'s "so"'],
  ['A: 1', '1'],
  ['A=1\nA=a=b', 'a=b'],
  ['A=${B:-x}', '${B:x}'],
])('%j gives %j', async (content, text) => {
  expect(await parse('env', content)).toEqual({ A: text });
});

test.each([
  ['A=1\ns3cr3t\n', 'line 2, column 1: expected NAME=value'],
  ['A=1\nB="s3cr3t\nC=2', 'line 2, column 4: the quote is not closed'],
  ['A="s3cr3t\nB="2"', 'line 1, column 4: the quote is not closed'],
  ['A="s3"cr3t', 'line 1, column 7: the quote is not closed, or text follows'],
  ['db:\n  password: s3cr3t', 'line 1, column 1: expected NAME=value'],
  ['A＝s3cr3t', 'full-width sign'],
  ['```sh\nA=s3cr3t\n```', 'line 1, column 1: this is a Markdown code fence'],
])('%j fails at its place', async (content, cause) => {
  const { message } = await failureOf(parse('env', content));

  expect(message).toContain(cause);
  expect(message).not.toContain('cr3t');
});

test('only a local file is known as .env by its name', () => {
  const names = ['.env', 'conf/.env.local', 'prod.ENV', '.env.yaml', 'a.env/notes', 'a.yml'];

  expect(names.map(formatOfFile)).toEqual(['env', 'env', 'env', 'yaml', undefined, 'yaml']);
  expect(formatOf('orders.env', 'properties')).toBe('properties');
});
