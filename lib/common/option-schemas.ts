import { homedir } from 'node:os';
import { resolve } from 'node:path';
import * as v from 'valibot';
import { detachCallback } from './detached.js';
import { quote } from './log.js';
import { messageOf, NacosError, type NacosErrorCode } from './nacos.error.js';

// Each message completes "The option X …". None may show the value, which can be a secret.

/** Timers fire at once when given more than this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const text = v.pipe(v.string('must be text'), v.trim(), v.nonEmpty('must not be blank'));
export const secret = v.pipe(v.string('must be text'), v.nonEmpty('must not be empty'));
export const flag = v.boolean('must be true or false');

export function numberIn(min: number, max: number): v.GenericSchema<number> {
  const message = `must be a number from ${min} to ${max}`;
  return v.pipe(v.number(message), v.minValue(min, message), v.maxValue(max, message));
}

export function integerIn(min: number, max: number): v.GenericSchema<number> {
  return v.pipe(numberIn(min, max), v.integer('must be a whole number'));
}

export const port = integerIn(1, 65_535);
export const periodMs = numberIn(1, MAX_TIMER_MS);
export const durationMs = numberIn(0, MAX_TIMER_MS);

/** A function of the user's that the client calls. It runs in no request's context. */
export function callback<T extends (...args: never[]) => unknown>(): v.GenericSchema<T> {
  return v.pipe(
    v.custom<T>((input) => typeof input === 'function', 'must be a function'),
    v.transform((given) => detachCallback(given) as T),
  );
}

export function listOf<T extends v.GenericSchema>(item: T): v.ArraySchema<T, string> {
  return v.array(item, 'must be a list');
}

/** An object that refuses unknown keys, so that a misspelt option is an error. */
export function section<T extends v.ObjectEntries>(
  entries: T,
): v.StrictObjectSchema<T, v.ErrorMessage<v.StrictObjectIssue>> {
  return v.strictObject(entries, (issue) => {
    if (issue.expected === 'never') return `is unknown. Known here: ${Object.keys(entries).join(', ')}`;
    return issue.expected === 'Object' ? 'must be an object' : 'is required';
  });
}

/** Gives a schema the public type of its input, where the inferred one would be too wide or lack the comments. */
export function accepting<Input>(): <Output>(
  schema: v.GenericSchema<unknown, Output>,
) => v.GenericSchema<Input, Output> {
  return (schema) => schema as never;
}

/** Text for which `findProblem` finds no problem. */
export function checkedText(findProblem: (value: string) => string | undefined): v.GenericSchema<string> {
  return v.pipe(
    text,
    v.check(
      (value) => findProblem(value) === undefined,
      (issue) => findProblem(issue.input) ?? '',
    ),
  );
}

/** Text that `parse` turns into something else, or refuses by throwing. */
export function parsed<T>(parse: (input: string) => T): v.RawTransformAction<string, T> {
  return v.rawTransform(({ dataset, addIssue, NEVER }) => {
    try {
      return parse(dataset.value);
    } catch (error) {
      addIssue({ message: `is wrong: ${messageOf(error)}` });
      return NEVER;
    }
  });
}

export const textOrList: v.GenericSchema<string | readonly string[], string> = v.pipe(
  v.union([v.string(), v.array(v.string())], 'must be text or a list of texts'),
  v.transform((input) => [input].flat().join(',')),
);

/** Env files and manifests have no shell to expand a tilde. */
export function absolutePath(path: string): string {
  return resolve(path.replace(/^~(?=$|[/\\])/, () => homedir()));
}

/** The items of a typed list, each once. */
export function splitList(list: string): string[] {
  return [...new Set(list.split(/[\s,;，；]+/).filter(Boolean))];
}

/**
 * Gives the checked input, or throws one sentence for each issue. `subject` starts each sentence: text that the path is
 * added to, or a function that gets a path such as `config.imports[0].group`.
 */
export function checkInput<T>(
  schema: v.GenericSchema<unknown, T>,
  input: unknown,
  subject: string | ((path: string) => string),
  code: NacosErrorCode = 'INVALID_ARGUMENT',
): T {
  const result = v.safeParse(schema, input);
  if (result.success) return result.output;
  const describeSubject = typeof subject === 'string' ? (path: string): string => `${subject} ${path}`.trim() : subject;
  const sentences = result.issues.map(({ path = [], message }) => {
    const steps = path.map(({ key }) => (typeof key === 'number' ? `[${key}]` : `.${quote(String(key)).slice(1, -1)}`));
    return `${describeSubject(steps.join('').replace(/^\./, ''))} ${message}.`;
  });
  throw new NacosError(code, [...new Set(sentences)].join(' '));
}
