// A2A 1.0 over JSON-RPC, to this page's own agent.

import { parse } from "./json.js";
import { stateOf } from "./standing.js";

const VERSION = { "A2A-Version": "1.0" };
/** How long reading a stream may keep the page from drawing, in milliseconds. */
const TURN = 20;
const INTERNAL_ERROR = -32603;

export class RpcError extends Error {
  /** @param {{code: number, message: string, data?: any}} error */
  constructor({ code, message, data }) {
    super(message);
    this.code = code;
    const reason = [data ?? []].flat().find((detail) => detail.reason)?.reason;
    /** Whether the same request would only be refused again. */
    this.isFinal = code !== INTERNAL_ERROR && reason !== "QUOTA_EXCEEDED";
    /** @type {Violation[]} */
    this.violations = [data ?? []]
      .flat()
      .flatMap((detail) => detail.fieldViolations ?? [])
      .map(({ field, description }) => ({ path: field.split(/[.[\]]+/).filter(Boolean), description }));
  }
}

/**
 * @param {Content} content
 * @returns {Message}
 */
export function userMessage(content) {
  // `crypto.randomUUID` is missing from pages served over plain HTTP.
  const digit = () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16);
  return { messageId: "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replaceAll("x", digit), role: "ROLE_USER", ...content };
}

export class Client {
  token = "";
  /** @type {Call["credential"]} */
  #credential;

  /**
   * @param {string} endpoint
   * @param {string} cardUrl
   * @param {(call: Call) => (outcome: string) => void} onCall
   * @param {(isAccepted: boolean) => void} onToken It hears what the server makes of the token.
   */
  constructor(endpoint, cardUrl, onCall, onToken) {
    this.endpoint = endpoint;
    this.cardUrl = cardUrl;
    this.onCall = onCall;
    this.onToken = onToken;
  }

  get takesToken() {
    return this.#credential !== undefined;
  }

  /** @returns {Promise<Card>} */
  async publicCard() {
    const response = await reach(this.cardUrl, { headers: VERSION, cache: "no-cache" });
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
   * @param {Params} params
   * @returns {Call}
   */
  describe(method, params) {
    const { message } = params;
    return {
      method,
      subject: message ? (message.metadata?.skill ?? (message.taskId ? "answer" : "text")) : "",
      url: this.endpoint,
      headers: { "Content-Type": "application/json", ...VERSION },
      credential: this.#credential,
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
    };
  }

  /**
   * @param {string} method
   * @param {Params} params
   * @param {AbortSignal} [signal]
   */
  async call(method, params, signal) {
    const report = this.onCall(this.describe(method, params));
    try {
      const result = await this.poll(method, params, signal);
      report(outcomeOf(result) ?? "ok");
      return result;
    } catch (error) {
      report(failureOf(error));
      throw error;
    }
  }

  /**
   * A call that the page makes by itself, and so does not list.
   * @param {string} method
   * @param {Params} params
   * @param {AbortSignal} [signal]
   */
  async poll(method, params, signal) {
    return plainResult(await this.#post(this.describe(method, params), signal));
  }

  /**
   * @param {string} method
   * @param {Params} params
   * @param {AbortSignal} signal
   * @returns {AsyncGenerator<StreamEvent, void>}
   */
  async *stream(method, params, signal) {
    const call = this.describe(method, params);
    const report = params.message ? this.onCall(call) : () => {};
    try {
      for await (const event of eventsOf(await this.#post(call, signal))) {
        const outcome = event.message ? "replied" : outcomeOf(event.task ?? event.statusUpdate);
        if (outcome) report(outcome);
        yield event;
      }
    } catch (error) {
      if (!signal.aborted) report(failureOf(error));
      // This is how a browser says that a connection has broken off.
      throw error instanceof TypeError ? unreachable() : error;
    }
  }

  /**
   * @param {Call} call
   * @param {AbortSignal} [signal]
   */
  async #post(call, signal) {
    const [headers, token] = [new Headers(call.headers), this.token];
    if (/[^ -~]/.test(token)) throw new Error("The token has a character that no token has. Copy it again.");
    if (call.credential && token) headers.set(call.credential.header, call.credential.prefix + token);
    const response = await reach(call.url, { method: "POST", headers, body: call.body, signal, redirect: "error" });
    if (token && token === this.token && (response.ok || response.status === 401)) this.onToken(response.ok);
    return response;
  }
}

function unreachable() {
  return new Error(`The agent at ${location.host} cannot be reached. Its server may have stopped.`);
}

/**
 * @param {string} url
 * @param {RequestInit} request
 */
function reach(url, request) {
  return fetch(url, request).catch((error) => Promise.reject(request.signal?.aborted ? error : unreachable()));
}

/** @param {any} result */
function outcomeOf(result) {
  return result?.status && stateOf(result);
}

/** @param {unknown} error */
function failureOf(error) {
  return error instanceof RpcError ? `refused (${error.code})` : "no reply";
}

/**
 * @param {Response} response
 * @returns {AsyncGenerator<StreamEvent, void>}
 */
async function* eventsOf(response) {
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
