// Files that go with a message.

import { element } from "./dom.js";
import { words } from "./words.js";

let inputsMade = 0;

export class Uploads {
  #inputs;

  /**
   * @param {FileParameter[]} parameters
   * @param {string[]} accepts Media types. The browser offers those first, and the server is the judge.
   */
  constructor(parameters, accepts) {
    const accept = accepts.includes("*/*") ? "" : accepts.join();
    this.#inputs = parameters.map(({ name, isList, least, description = "" }) => {
      const input = element("input", { type: "file", id: `file${++inputsMade}`, multiple: isList, accept });
      const caption = least ? [name] : [name, " ", element("small", {}, "optional")];
      const [label, hint] = [element("label", { htmlFor: input.id }, ...caption), words(description)];
      const field = element("div", { className: "field" }, label, input, element("p", { className: "hint" }, ...hint));
      return { name, input, field };
    });
    this.element = element("div", {}, ...this.#inputs.map(({ field }) => field));
  }

  get isEmpty() {
    return this.#inputs.every(({ input }) => !input.files?.length);
  }

  /** @returns {Promise<Part[]>} */
  parts() {
    const each = this.#inputs.flatMap(({ name, input }) => [...(input.files ?? [])].map((file) => partOf(file, name)));
    return Promise.all(each);
  }
}

/**
 * @param {File} file
 * @param {string} parameter
 * @returns {Promise<Part>}
 */
async function partOf(file, parameter) {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  await new Promise((resolve) => (reader.onloadend = resolve));
  if (reader.error) throw new Error(`${file.name} cannot be read. Choose it again.`);
  const raw = String(reader.result).split(";base64,")[1] ?? "";
  return { raw, mediaType: file.type || "application/octet-stream", filename: file.name, metadata: { parameter } };
}
