// The types that the page's JSDoc comments name.

// A2A 1.0, as far as the page reads it.

interface Part {
  text?: string;
  data?: any;
  raw?: string;
  url?: string;
  filename?: string;
  mediaType?: string;
  metadata?: Record<string, any>;
}

interface Content {
  parts: Part[];
  taskId?: string;
  contextId?: string;
  metadata?: {
    skill?: string;
    resume?: object;
    continuation?: { kind: string; tool: string; effectId: string };
    expiresAt?: string;
    needsReplay?: boolean;
    askedBy?: string;
    waitsFor?: { scope?: string; id?: string };
    peer?: string;
    files?: FileParameter[];
    accepts?: string[];
    wait?: { kind: string; until?: string };
    answered?: { outcome: string; effectId?: string };
  };
}

interface Message extends Content {
  messageId: string;
  role: "ROLE_USER" | "ROLE_AGENT";
}

interface FileParameter {
  name: string;
  description?: string;
  isList: boolean;
  least: number;
}

interface Overview {
  owner?: string;
  skill?: string;
  owedCleanUps?: { count: number }[];
}

interface Artifact {
  artifactId: string;
  name?: string;
  parts: Part[];
}

interface Evidence {
  step: string;
  stage: string;
  outcome: string;
  canceled?: boolean;
  by?: string;
  peer?: string;
}

interface TaskStatus {
  state: string;
  message?: Message;
  timestamp?: string;
}

interface Task {
  id: string;
  contextId: string;
  status: TaskStatus;
  history?: Message[];
  artifacts?: Artifact[];
  metadata?: { evidence?: Evidence[]; error?: { code: string; data?: unknown }; overview?: Overview };
}

interface StreamEvent {
  task?: Task;
  message?: Message;
  statusUpdate?: { status: TaskStatus; metadata?: { evidence?: Evidence | Evidence[] } };
  artifactUpdate?: { artifact: Artifact; append?: boolean };
}

interface Skill {
  id: string;
  name: string;
  description: string;
  inputModes: string[];
}

interface SchemaParams {
  skills: { skillId: string; canonicalInputMode: string; files?: FileParameter[]; transient?: boolean }[];
  schemas: { mediaType: string; schema: Schema }[];
}

interface Card {
  name: string;
  version: string;
  description: string;
  skills: Skill[];
  capabilities: { extendedAgentCard?: boolean; extensions?: { uri: string; params: SchemaParams }[] };
  securitySchemes?: Record<string, { apiKeySecurityScheme?: { name: string } }>;
}

interface Schema {
  $ref?: string;
  type?: string | string[];
  title?: string;
  description?: string;
  format?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema | boolean;
  prefixItems?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  then?: Schema;
  additionalProperties?: Schema | boolean;
  unevaluatedProperties?: Schema | boolean;
  patternProperties?: Record<string, Schema>;
}

// The page's own.

type Params = { message?: Message } & Record<string, unknown>;

interface Stream {
  events: AsyncIterable<StreamEvent>;
  /** Closes it. */
  stream: AbortController;
}

interface Kept<T> {
  get(): T | undefined;
  set(value: T): void;
}

/** A row of the list of tasks. */
interface Summary {
  id: string;
  title: string;
  owner?: string;
  state: string;
  since: string;
  group: string;
  hasEnded: boolean;
}

/** Where an answer gets the arguments of a `transient` skill. */
interface Replay {
  fields: HTMLElement[];
  /** Nothing if a field is wrong, which the form then says. */
  content(): Promise<Content | undefined>;
}

interface Draft extends Replay {
  tools: HTMLElement[];
  /** Whether it may hold the arguments of a `transient` skill, and so must not be kept. */
  isTransient: boolean;
  sent?(): void;
  /** What a reload needs to show it again. */
  save(): unknown;
  refuse(summary: string, violations: Violation[]): void;
  /** Whether it has a field to focus. */
  focus(): boolean;
}

interface FormState {
  schema: string;
  fields: unknown;
  /** Set while the raw JSON is shown. */
  raw?: string;
}

/** How one kind of pause is answered. */
interface Controls {
  title: string;
  /** Of what there is to fill in. */
  schema?: Schema;
  /** Enter in a field picks the first. */
  choices: Choice[];
  /** Whether Enter in a field picks nothing. */
  needsClick?: boolean;
}

interface Choice {
  label: string;
  answer(read: () => any): any;
  /** Whether it sends nothing of what has been filled in. */
  dropsFields?: boolean;
}

interface Call {
  method: string;
  /** The skill that it calls, or else what kind of message it sends. */
  subject: string;
  url: string;
  headers: Record<string, string>;
  /** Where the token goes, if the agent takes one. */
  credential?: { header: string; prefix: string };
  body: string;
}

interface Violation {
  path: string[];
  description: string;
}

interface Field {
  kind: "text" | "number" | "choice" | "json" | "constant" | "object" | "array" | "variants" | "variant";
  /** Its key in the object that is sent. */
  name: string;
  label: string;
  hint: string;
  placeholder: string;
  required: boolean;
  /** The type of its input, if it has one of its own. */
  control?: string;
  choices?: { label: string; json: string }[];
}

interface FormSchema {
  "x-field": Field;
  properties?: Record<string, FormSchema>;
  items?: FormSchema;
  oneOf?: FormSchema[];
}

interface Mistake {
  instance: Instance;
  description: string;
}

// The form library, which ships no types.

declare const Jedison: any;

interface Instance {
  schema: FormSchema;
  /** A leaf's text. */
  value: string;
  children: Instance[];
  activeInstance?: Instance;
  ui: { control: { messages: HTMLElement; input?: HTMLInputElement } };
}

// What browsers have and TypeScript's library lacks.

interface JSON {
  rawJSON(text: string): unknown;
  isRawJSON(value: unknown): boolean;
}

interface Window {
  trustedTypes?: { createPolicy(name: string, rules: { createHTML(html: string): string }): unknown };
}
