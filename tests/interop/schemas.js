// Loads schemas in Ajv's strict mode, and checks that each takes its values.
// Usage: node schemas.js FILE, where the file holds [{name, schema, values}]. Prints how many it loaded.

import { readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const cases = JSON.parse(readFileSync(process.argv[2], "utf8"));
for (const { name, schema, values } of cases) {
  // A validator for each, so that no schema can lean on another.
  const ajv = addFormats(new Ajv({ strict: true }));
  try {
    const validate = ajv.compile(schema);
    for (const value of values) {
      if (!validate(value)) {
        throw new Error(`${ajv.errorsText(validate.errors)} in ${JSON.stringify(value)}`);
      }
    }
  } catch (error) {
    console.error(`${name}: ${error.message}\n${JSON.stringify(schema)}`);
    process.exitCode = 1;
  }
}
console.log(cases.length);
