// Shows parts. Only the end of a long artifact is in the page, which would otherwise freeze.

import { button, element } from "./dom.js";
import { parse, pretty } from "./json.js";

const MOST_CHARACTERS = 20_000;
const MOST_FILES = 200;

/** @param {Part} part */
export function textOf(part) {
  if ("data" in part) return `${pretty(part.data)}\n`;
  // A URL is shown, never fetched or linked.
  return part.text ?? `[${[part.filename ?? "file", part.mediaType, part.url].filter(Boolean).join(", ")}]\n`;
}

/**
 * A structured result comes as text and again as data.
 * @param {Part[]} parts
 */
function withoutTwin(parts) {
  const [first, second] = parts;
  if (parts.length !== 2 || first.text === undefined || !("data" in second)) return parts;
  try {
    return pretty(parse(first.text)) === pretty(second.data) ? [second] : parts;
  } catch {
    return parts;
  }
}

/**
 * @param {string} name
 * @param {BlobPart[]} content
 */
function download(name, content) {
  // With this type no browser opens it as a page.
  const href = URL.createObjectURL(new Blob(content, { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @param {Part} part */
function fileButton({ filename = "file", raw = "" }) {
  return button(`Save ${filename}`, () => download(filename, [Uint8Array.from(atob(raw), (c) => c.charCodeAt(0))]));
}

export class ArtifactView {
  #text = element("pre", { tabIndex: 0 });
  #files = element("div", { className: "actions" });
  #cut;
  #tail = "";
  #partsShown = 0;
  #startsAtEnd;

  /**
   * @param {Artifact} artifact
   * @param {boolean} [startsAtEnd]
   */
  constructor(artifact, startsAtEnd = false) {
    this.#startsAtEnd = startsAtEnd;
    const name = artifact.name ?? artifact.artifactId;
    const save = button("Save all", () => download(`${name}.txt`, withoutTwin(artifact.parts).map(textOf)));
    this.artifact = artifact;
    this.#cut = element("p", { className: "hint", hidden: true }, "Only the end is shown. ", save);
    const title = element("h3", { className: "caption" }, name);
    this.element = element("section", { ariaLabel: `Artifact ${name}` }, title, this.#cut, this.#text, this.#files);
  }

  /** Whether the reader has followed it to an end that is out of sight from its start. */
  get isFollowed() {
    return this.#text.scrollTop > 0 && this.#isAtEnd;
  }

  get #isAtEnd() {
    return this.#text.scrollTop + this.#text.clientHeight >= this.#text.scrollHeight - 4;
  }

  /** Adds the parts that have come since the last time. */
  update() {
    const fresh = this.artifact.parts.slice(this.#partsShown);
    if (!fresh.length) return;
    const isAppending = this.#partsShown > 0;
    const keepsToEnd = isAppending ? this.#isAtEnd : this.#startsAtEnd;
    const text = this.#tail + (isAppending ? fresh : withoutTwin(fresh)).map(textOf).join("");
    this.#partsShown += fresh.length;
    this.#text.textContent = this.#tail = text.slice(-MOST_CHARACTERS);
    if (text.length > MOST_CHARACTERS) this.#cut.hidden = false;
    if (keepsToEnd) this.#text.scrollTop = this.#text.scrollHeight;
    const files = fresh.filter((part) => part.raw !== undefined);
    this.#files.append(...files.slice(0, MOST_FILES - this.#files.childElementCount).map(fileButton));
  }
}
