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

interface Message {
  messageId: string;
  role: "ROLE_USER" | "ROLE_AGENT";
  parts: Part[];
  taskId?: string;
  contextId?: string;
  metadata?: { skill?: string; continuation?: { kind: string; effectId: string } };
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
  by?: string;
}

interface TaskStatus {
  state: string;
  message?: Message;
}

interface Task {
  id: string;
  contextId: string;
  status: TaskStatus;
  history?: Message[];
  artifacts?: Artifact[];
  metadata?: { evidence?: Evidence[]; error?: { code: string; data?: unknown } };
}

interface StreamEvent {
  task?: Task;
  statusUpdate?: { status: TaskStatus; metadata?: { evidence?: Evidence | Evidence[] } };
  artifactUpdate?: { artifact: Artifact; append?: boolean };
}

interface Skill {
  id: string;
  name: string;
  description: string;
}

interface SchemaParams {
  skills: { skillId: string; canonicalInputMode: string }[];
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
  additionalProperties?: Schema | boolean;
  unevaluatedProperties?: Schema | boolean;
  patternProperties?: Record<string, Schema>;
}

// The page's own.

interface Call {
  method: string;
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
  choices?: { label: string; json: string }[];
}

interface FormSchema {
  "x-field": Field;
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
  ui: { control: { messages: HTMLElement; input?: HTMLElement } };
}

// What browsers have and TypeScript's library lacks.

interface JSON {
  rawJSON(text: string): unknown;
}

interface Window {
  trustedTypes?: { createPolicy(name: string, rules: { createHTML(html: string): string }): unknown };
}
