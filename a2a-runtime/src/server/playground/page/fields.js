// Turns an agent's schema into the one that the form library is given.
//
// Every leaf of it is a string, so that nothing typed is rounded and a field can be empty. It has no constraints,
// because the server is the judge. The agent's own words are all under `x-field`, which the library does not read.
// No value in it may be `undefined`, at which the library would search without end.

/** The type of input for a string of each format. */
const CONTROLS = new Map([["date", "date"], ["date-time", "datetime-local"], ["email", "email"], ["uri", "url"]]);

/**
 * @param {Schema | boolean} given
 * @param {Partial<Field>} [place] What the parent says of it.
 * @returns {FormSchema}
 */
export function formSchema(given, place = {}) {
  const schema = withoutNull(typeof given === "object" ? given : {});
  /** @type {(kind: Field["kind"], shape: object, more?: Partial<Field>) => FormSchema} */
  const as = (kind, shape, more) => ({
    ...shape,
    "x-field": field({ kind, hint: schema.description ?? "", placeholder: placeholder(schema), ...place, ...more }),
  });
  const leaf = { type: "string" };
  const choices = choicesOf(schema);
  const branches = schema.oneOf ?? schema.anyOf;

  if ("const" in schema && place.required) return as("constant", leaf, { choices });
  if (choices) return as("choice", leaf, { choices });
  if (schema.$ref || schema.allOf || (branches && schema.properties)) return as("json", leaf);
  if (branches) return as("variants", { oneOf: variants(branches, place.required ?? true) });
  if (schema.type === "string") return as("text", leaf, { control: CONTROLS.get(schema.format ?? "") ?? "" });
  // A decimal is sent as a string, which keeps every digit.
  if (schema.type === "decimal") return as("text", leaf, { control: "number" });
  if (schema.type === "integer" || schema.type === "number") return as("number", leaf, { control: "number" });
  if (schema.type === "array" && schema.items && !schema.prefixItems) {
    return as("array", { type: "array", items: formSchema(schema.items, { label: "Item", required: true }) });
  }
  const takesOtherNames = schema.additionalProperties || schema.unevaluatedProperties || schema.patternProperties;
  if (schema.type === "object" && !takesOtherNames) return as("object", group(properties(schema)));
  return as("json", leaf);
}

/**
 * @param {Partial<Field>} given
 * @returns {Field}
 */
function field(given) {
  return { kind: "json", name: "", label: "", hint: "", placeholder: "", required: true, ...given };
}

/**
 * The keys are made up, since the library builds paths and element ids from them.
 * @param {FormSchema[]} members
 */
function group(members, prefix = "field") {
  const properties = Object.fromEntries(members.map((member, index) => [prefix + index, member]));
  return { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
}

/** @param {Schema} schema */
function properties({ properties = {}, required = [] }) {
  // The card sorts `properties`, while `required` keeps the author's order.
  return [...new Set([...required, ...Object.keys(properties)])].map((name) =>
    formSchema(properties[name], { name, label: name, required: required.includes(name) }),
  );
}

/**
 * Each variant is wrapped under a key of its own, by which the library tells them apart.
 * @param {Schema[]} branches
 * @param {boolean} required
 */
function variants(branches, required) {
  const options = branches.flatMap((branch) => branch.enum?.map((value) => ({ const: value })) ?? [branch]);
  /** @type {(title: string, members: FormSchema[], index: number) => object} */
  const wrapped = (title, members, index) => ({
    ...group(members, `variant${index}-`),
    "x-switcherTitle": title,
    "x-field": field({ kind: "variant" }),
  });
  const nothing = { type: "string", "x-field": field({ kind: "constant" }) };
  return [
    ...(required ? [] : [wrapped("(none)", [nothing], options.length)]),
    ...options.map((option, index) => wrapped(variantName(option), [formSchema(option, { required: true })], index)),
  ];
}

/**
 * The tag of a variant, in any of serde's ways of writing one.
 * @param {Schema} schema
 */
function variantName(schema) {
  const tagged = [schema, ...Object.values(schema.properties ?? {})].find((inner) => inner.const !== undefined);
  return tagged ? shown(tagged.const) : (schema.title ?? schema.required?.join(", ") ?? String(schema.type ?? "JSON"));
}

/**
 * Leaving a field empty stands for `null`.
 * @param {Schema} schema
 * @returns {Schema}
 */
function withoutNull(schema) {
  const { anyOf, ...rest } = schema;
  const branches = anyOf?.filter((branch) => branch.type !== "null");
  if (branches?.length === 1) return withoutNull({ ...branches[0], ...rest });
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  const isDecimal = types.toSorted().join() === "number,string";
  return { ...schema, anyOf: branches, type: isDecimal ? "decimal" : types.length === 1 ? types[0] : undefined };
}

/**
 * @param {Schema} schema
 * @returns {Field["choices"]}
 */
function choicesOf(schema) {
  const values = "const" in schema ? [schema.const] : (schema.enum ?? (schema.type === "boolean" && [true, false]));
  if (values) {
    return values
      .filter((value) => value !== null)
      .map((value) => ({ label: shown(value), json: JSON.stringify(value) }));
  }
  const ofBranches = (schema.oneOf ?? schema.anyOf)?.map(choicesOf);
  return ofBranches?.every((choices) => choices !== undefined) ? ofBranches.flat() : undefined;
}

/** @param {Schema} schema */
function placeholder(schema) {
  const hasDefault = schema.default !== undefined && schema.default !== null && schema.default !== "";
  if (hasDefault) return `Default: ${shown(schema.default)}`;
  return schema.format ?? (schema.type === "string" ? "" : String(schema.type ?? ""));
}

/** @param {unknown} value */
function shown(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
