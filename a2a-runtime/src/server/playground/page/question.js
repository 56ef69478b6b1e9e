// Shows what a pause asks, what it asks about, and whom.

import { ArtifactView } from "./artifacts.js";
import { element } from "./dom.js";
import { questionOf } from "./standing.js";
import { time, words, wordsWithTimes } from "./words.js";

/** The server's own questions, which end in a caller's arguments or in a draft. Those are shown exactly. */
const ENDS_IN_A_VALUE = /^(May `[^`]+` run with these arguments\?|Please review this draft:)(?: |\n\n)(.*)$/s;

/** @param {Message} question */
export function questionView(question) {
  const { continuation, askedBy, waitsFor, peer, expiresAt } = question.metadata ?? {};
  const [, asked = questionOf(question), value] = ENDS_IN_A_VALUE.exec(questionOf(question)) ?? [];
  const details = new ArtifactView({ artifactId: "details", parts: question.parts.slice(1, -1) });
  details.update();
  const whom = waitsFor?.scope ? `a holder of \`${waitsFor.scope}\`` : JSON.stringify(waitsFor?.id);
  const facts = [
    askedBy && `${JSON.stringify(askedBy)} asks. `,
    peer && `This question is from the agent \`${peer}\`. `,
    waitsFor && `This is for ${whom}. `,
  ];
  const until = expiresAt ? ["It waits until ", time(expiresAt), "."] : [];
  return [
    element("p", { className: "question" }, ...(continuation?.kind === "budget" ? wordsWithTimes : words)(asked)),
    ...(value === undefined ? [] : [element("pre", { tabIndex: 0 }, value)]),
    ...(details.artifact.parts.length ? [details.element] : []),
    element("p", { className: "hint" }, ...words(facts.filter(Boolean).join("")), ...until),
  ];
}
