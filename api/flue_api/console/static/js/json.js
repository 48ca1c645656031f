// JSON that keeps every digit. Nobody should approve an account number that the page has rounded.

export function parseJson(text) {
  if (!JSON.rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );
}

/** For what a person has typed. */
export function parseTyped(text) {
  try {
    return parseJson(text);
  } catch (error) {
    throw Object.assign(new Error("That is not valid JSON."), { details: error.message });
  }
}

export const pretty = (value) => JSON.stringify(value ?? null, null, 2);
