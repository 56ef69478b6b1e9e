// A2A 1.0 over JSON-RPC, to this page's own agent.

import { parse } from "./json.js";

const VERSION = { "A2A-Version": "1.0" };
/** How long reading a stream may keep the page from drawing, in milliseconds. */
const TURN = 20;

export class RpcError extends Error {
  /** @param {{code: number, message: string, data?: any}} error */
  constructor({ code, message, data }) {
    super(message);
    this.code = code;
    /** @type {Violation[]} */
    this.violations = [data ?? []]
      .flat()
      .flatMap((detail) => detail.fieldViolations ?? [])
      .map(({ field, description }) => ({ path: field.split(/[.[\]]+/).filter(Boolean), description }));
  }
}

/**
 * @param {Part[]} parts
 * @param {Partial<Message>} [rest]
 * @returns {Message}
 */
export function userMessage(parts, rest) {
  // `crypto.randomUUID` is missing from pages served over plain HTTP.
  const messageId = Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(36)).join("-");
  return { messageId, role: "ROLE_USER", parts, ...rest };
}

export class Client {
  token = "";
  /** @type {Call["credential"]} */
  #credential;

  /**
   * @param {string} endpoint
   * @param {string} cardUrl
   * @param {(call: Call) => void} onCall
   */
  constructor(endpoint, cardUrl, onCall) {
    this.endpoint = endpoint;
    this.cardUrl = cardUrl;
    this.onCall = onCall;
  }

  /** @returns {Promise<Card>} */
  async publicCard() {
    const response = await fetch(this.cardUrl, { headers: VERSION, cache: "no-cache" });
    if (!response.ok) throw new Error(`The agent's card gave HTTP ${response.status}.`);
    /** @type {Card} */
    const card = parse(await response.text());
    const [scheme] = Object.values(card.securitySchemes ?? {});
    const keyHeader = scheme?.apiKeySecurityScheme?.name;
    this.#credential = scheme && { header: keyHeader ?? "Authorization", prefix: keyHeader ? "" : "Bearer " };
    return card;
  }

  /**
   * A request as it would be sent, but for the token.
   * @param {string} method
   * @param {object} params
   * @returns {Call}
   */
  describe(method, params) {
    return {
      method,
      url: this.endpoint,
      headers: { "Content-Type": "application/json", ...VERSION },
      credential: this.#credential,
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    };
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   */
  async call(method, params, signal) {
    return plainResult(await this.#post(method, params, signal));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} signal
   * @returns {AsyncGenerator<StreamEvent, void>}
   */
  async *stream(method, params, signal) {
    const response = await this.#post(method, params, signal);
    if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
      yield await plainResult(response);
      return;
    }
    let turnBegan = performance.now();
    for await (const line of lines(response.body)) {
      // The server writes each event as one line.
      if (line.startsWith("data:")) yield resultOf(parse(line.slice("data:".length)));
      if (performance.now() - turnBegan > TURN && !document.hidden) {
        await new Promise((resolve) => setTimeout(resolve));
        turnBegan = performance.now();
      }
    }
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {AbortSignal} [signal]
   */
  #post(method, params, signal) {
    const call = this.describe(method, params);
    const headers = new Headers(call.headers);
    if (call.credential && this.token) headers.set(call.credential.header, call.credential.prefix + this.token);
    this.onCall(call);
    return fetch(call.url, { method: "POST", headers, body: call.body, signal, redirect: "error" });
  }
}

/** @param {Response} response */
async function plainResult(response) {
  const isJson = response.headers.get("Content-Type")?.includes("json");
  if (!isJson) throw new Error(`The server gave HTTP ${response.status}.`);
  return resultOf(parse(await response.text()));
}

/** @param {{result?: any, error?: {code: number, message: string}}} reply */
function resultOf({ result, error }) {
  if (error) throw new RpcError(error);
  return result;
}

/** @param {ReadableStream<Uint8Array>} body */
async function* lines(body) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const pieces = decoder.decode(read.value, { stream: true }).split("\n");
    pieces[0] = unfinished + pieces[0];
    unfinished = pieces.pop() ?? "";
    yield* pieces;
  }
}
