import * as v from 'valibot';

/** Jackson reads a number or a boolean as text where it expects text. */
const looseText = v.pipe(v.union([v.string(), v.number(), v.boolean()]), v.transform(String));

/** Absent and null read as empty. */
export const textField = v.nullish(looseText, '');

export const textMap = v.nullish(v.config(v.record(v.string(), textField), { abortEarly: true }), () => ({}));
