//! What each change to a contract means for callers and for paused tasks.

use crate::Impact::{self, BreaksCallers, BreaksPausedTasks, Safe};
use crate::{Difference, schema};
use a2a_runtime::contract::{Contract, FileParameter, Output, OutputKind, ResumePoint, Skill, Takes, Who};
use serde_json::{Value, json};

/// The differences between two contracts, the breaking ones first. It is empty only if they are equal.
///
/// ```
/// # use a2a_runtime::prelude::*;
/// # struct Shop;
/// # #[a2a_agent]
/// # impl Shop {
/// #     /// Gives the opening hours.
/// #     #[skill]
/// #     fn hours(&self) -> String { "Nine to five.".into() }
/// # }
/// let (old, mut new) = (Shop::contract(), Shop::contract());
/// new.skills[0].scope = Some("staff".into());
/// let differences = a2a_build::compare(&old, &new);
/// assert_eq!(differences[0].to_string(), "breaking for callers: skill `hours`: it now needs the scope `staff`");
/// ```
pub fn compare(old: &Contract, new: &Contract) -> Vec<Difference> {
    let mut found = Vec::new();
    let mut about =
        |subject: String, look: &dyn Fn(&mut Notes)| look(&mut Notes { subject, shorthands: true, found: &mut found });
    about("agent".into(), &|notes| notes.agent(old, new));
    for (id, old, new) in paired(&old.skills, &new.skills, |skill| &skill.id) {
        about(format!("skill `{id}`"), &|notes| notes.skill(old, new));
    }
    let inherited: Vec<_> = old.skills.iter().flat_map(|skill| skill.accepts.clone()).collect();
    for (name, old, new) in paired(&old.resume_points, &new.resume_points, |point| &point.name) {
        about(format!("resume method `{name}`"), &|notes| notes.resume_point(old, new, &inherited));
    }
    if found.is_empty() && old != new {
        found.push(Difference { impact: Safe, description: "agent: only order or spelling changed".into() });
    }
    found.sort();
    found.dedup();
    found
}

/// The differences of one skill, for callers that name every argument and every file's parameter.
pub fn for_generated_calls(old: &Skill, new: Option<&Skill>) -> Vec<Difference> {
    let mut found = Vec::new();
    Notes { subject: format!("skill `{}`", old.id), shorthands: false, found: &mut found }.skill(Some(old), new);
    found
}

fn paired<'a, T>(
    old: &'a [T],
    new: &'a [T],
    name: fn(&T) -> &String,
) -> impl Iterator<Item = (&'a String, Option<&'a T>, Option<&'a T>)> {
    let find = move |items: &'a [T], wanted| items.iter().find(|item| name(item) == wanted);
    let names: std::collections::BTreeSet<_> = old.iter().chain(new).map(name).collect();
    names.into_iter().map(move |name| (name, find(old, name), find(new, name)))
}

/// Collects the differences of one agent, skill or resume method.
struct Notes<'a> {
    subject: String,
    /// Whether callers may send a bare value, or a file that does not name its parameter.
    shorthands: bool,
    found: &'a mut Vec<Difference>,
}

impl Notes<'_> {
    fn note(&mut self, impact: Impact, what: impl std::fmt::Display) {
        self.found.push(Difference { impact, description: format!("{}: {what}", self.subject) });
    }

    fn changes(&mut self, impact: Impact, changes: &[schema::Change]) {
        for change in changes {
            self.note(if change.is_breaking { impact } else { Safe }, &change.description);
        }
    }

    /// Fields that only people read.
    fn labels(&mut self, old: &Value, new: &Value, keys: &[&str]) {
        for key in keys.iter().filter(|key| old[key] != new[key]) {
            self.note(Safe, format!("its `{key}` changed"));
        }
    }

    fn agent(&mut self, old: &Contract, new: &Contract) {
        if old.name != new.name {
            let renamed = format!("it was renamed from `{}` to `{}`", old.name, new.name);
            let remedy = format!("keep the old name with `#[a2a_agent(name = {:?})]`", old.name);
            self.note(BreaksPausedTasks, format!("{renamed}, and a store belongs to one name; {remedy}"));
            if old.media_type("", "") != new.media_type("", "") {
                self.note(BreaksCallers, format!("{renamed}, which changes its media types"));
            }
        }
        match (default_skill(old), default_skill(new)) {
            (Some(was), now) if now != Some(was) => {
                self.note(BreaksCallers, format!("messages that name no skill no longer go to `{was}`, its `default`"));
            }
            (None, Some(now)) => self.note(Safe, format!("messages that name no skill now go to `{now}`")),
            _ => {}
        }
        self.labels(&json!(old), &json!(new), &["description", "version", "provider", "documentationUrl", "iconUrl"]);
    }

    fn skill(&mut self, old: Option<&Skill>, new: Option<&Skill>) {
        let Some(old) = old else { return self.note(Safe, "it was added") };
        let Some(new) = new else {
            if old.approval.is_some() || old.review {
                self.note(BreaksPausedTasks, "it was removed, and tasks may wait for its approval or review");
            }
            if old.retried {
                self.note(BreaksPausedTasks, "it was removed, and tasks may wait for its next try");
            }
            return self.note(BreaksCallers, "it was removed");
        };
        self.form("argument", &old.input, &new.input);
        self.files(&old.files, &new.files, old.approval.is_some() || old.retried);
        self.media_types(&old.accepts, &new.accepts);
        if old.approval.is_some() || old.retried {
            let mut stored = schema::of_received("stored argument", &old.input, &new.input);
            stored.retain(|change| change.is_breaking);
            self.changes(BreaksPausedTasks, &stored);
        }
        self.output(BreaksCallers, &old.output, &new.output);
        match (old.output.may_pause, new.output.may_pause) {
            (false, true) => self.note(BreaksCallers, "it may now pause"),
            (true, false) => self.note(Safe, "it no longer asks questions"),
            _ => {}
        }
        let errors = |skill: &Skill| skill.errors.clone().unwrap_or(Value::Bool(false));
        self.changes(BreaksCallers, &schema::of_sent("error", &errors(old), &errors(new)));
        self.access(old, new);
        self.labels(&json!(old), &json!(new), &["name", "description", "tags", "examples", "retried"]);
    }

    /// Who may call a skill, and who has a say in it.
    fn access(&mut self, old: &Skill, new: &Skill) {
        match (&old.approval, &new.approval) {
            (None, Some(who)) => self.note(BreaksCallers, format!("it now waits for the approval of {}", named(who))),
            (Some(was), None) => self.note(Safe, format!("it no longer waits for an approval{}", still_waiting(was))),
            (Some(was), Some(now)) => self.answerer(was, now),
            (None, None) => {}
        }
        match (old.review, new.review) {
            (false, true) => self.note(BreaksCallers, "its result now waits for a review"),
            (true, false) => self.note(BreaksCallers, "its result can no longer be reviewed"),
            _ => {}
        }
        match (old.transient, new.transient) {
            (false, true) => {
                self.note(BreaksCallers, "it is now transient, so an answer must send its arguments again")
            }
            (true, false) => self.note(Safe, "it is no longer transient, so its arguments are stored"),
            _ => {}
        }
        match &new.scope {
            same if *same == old.scope => {}
            Some(scope) => self.note(BreaksCallers, format!("it now needs the scope `{scope}`")),
            None => self.note(Safe, "it no longer needs a scope"),
        }
    }

    fn media_types(&mut self, old: &[String], new: &[String]) {
        for lost in old.iter().filter(|media_type| !accepts(new, media_type)) {
            self.note(BreaksCallers, format!("it no longer accepts all files of type {lost}"));
        }
        for gained in new.iter().filter(|media_type| !accepts(old, media_type)) {
            self.note(Safe, format!("it now accepts files of type {gained}"));
        }
    }

    /// `are_stored` says whether a task can wait with these files as its arguments.
    fn files(&mut self, old: &[FileParameter], new: &[FileParameter], are_stored: bool) {
        let needs_names = self.shorthands && old.len() == 1 && new.len() > 1;
        for (name, was, now) in paired(old, new, |file| &file.name) {
            let (impact, what) = match (was, now) {
                (_, None) => (BreaksCallers, "was removed"),
                (None, Some(now)) if now.least > 0 => (BreaksCallers, "was added as required"),
                (None, _) if needs_names => (BreaksCallers, "was added, so each file must now name its parameter"),
                (None, _) => (Safe, "was added"),
                (Some(was), Some(now)) if now.least > was.least => (BreaksCallers, "now needs more files"),
                (Some(was), Some(now)) if now.most.unwrap_or(u64::MAX) < was.most.unwrap_or(u64::MAX) => {
                    (BreaksCallers, "now takes fewer files")
                }
                (Some(was), Some(now)) if was == now => continue,
                _ => (Safe, "changed, and takes all that it did"),
            };
            self.note(impact, format!("the file `{name}` {what}"));
            let has_other_shape = was.map(|was| was.is_list) != now.map(|now| now.is_list);
            if are_stored && has_other_shape && now.is_none_or(|now| was.is_some() || now.is_list || now.least > 0) {
                self.note(BreaksPausedTasks, format!("stored arguments do not fit the file `{name}`"));
            }
        }
    }

    /// A method with no `accepts` takes the files that its task's skill does, which may be any of `inherited`.
    fn resume_point(&mut self, old: Option<&ResumePoint>, new: Option<&ResumePoint>, inherited: &[String]) {
        let Some(old) = old else { return self.note(Safe, "it was added") };
        let Some(new) = new else {
            let remedy = format!("if it was renamed, keep the old name with `#[resume(name = {:?})]`", old.name);
            let stranded = match old.takes {
                Takes::Answer => String::new(),
                other => format!(", and {} may be stored for it", stored_calls(other)),
            };
            return self.note(BreaksPausedTasks, format!("it was removed{stranded}; {remedy}"));
        };
        if old.takes != new.takes {
            let (was, now, stored) = (taken(old.takes), taken(new.takes), stored_calls(old.takes));
            return self
                .note(BreaksPausedTasks, format!("it now takes {now}, not {was}, so stored {stored} cannot go on"));
        }
        if (&old.stored_state, &old.state) != (&new.stored_state, &new.state) {
            let mut changes = schema::of_stored(&old.stored_state, &old.state, &new.state);
            changes.retain(|change| change.is_breaking);
            if changes.is_empty() {
                self.note(Safe, format!("its state changed, and stored {} still load", stored_calls(old.takes)));
            }
            self.changes(BreaksPausedTasks, &changes);
        }
        match old.takes {
            Takes::Answer => self.form("answer", &old.answer, &new.answer),
            _ => self.changes(BreaksPausedTasks, &schema::of_received("stored value", &old.answer, &new.answer)),
        }
        self.files(&old.files, &new.files, false);
        let has_own_now = old.accepts.is_empty() && !new.accepts.is_empty();
        self.media_types(if has_own_now { inherited } else { &old.accepts }, &new.accepts);
        self.output(BreaksPausedTasks, &old.output, &new.output);
        self.answerer(&old.answered_by, &new.answered_by);
    }

    /// An object that callers fill in.
    fn form(&mut self, noun: &str, old: &Value, new: &Value) {
        let changes = schema::of_received(noun, old, new);
        self.changes(BreaksCallers, &changes);
        if let Some([Value::String(only)]) = old["required"].as_array().map(Vec::as_slice)
            && self.shorthands
            && new["required"] != old["required"]
            && !changes.iter().any(|change| change.is_breaking)
        {
            let what = format!("`{only}` is no longer the one required {noun}, so its bare value is not taken");
            self.note(BreaksCallers, what);
        }
    }

    fn output(&mut self, impact: Impact, old: &Output, new: &Output) {
        if old.kind != new.kind {
            self.note(impact, format!("its result is now {}, not {}", delivered(new.kind), delivered(old.kind)));
        } else if let (Some(old), Some(new)) = (&old.schema, &new.schema) {
            self.changes(impact, &schema::of_sent("output", old, new));
        }
    }

    fn answerer(&mut self, old: &Who, new: &Who) {
        if old != new {
            let impact = if (old, new) == (&Who::Person, &Who::Caller) { Safe } else { BreaksCallers };
            self.note(impact, format!("it now waits for {}, not {}{}", named(new), named(old), still_waiting(old)));
        }
    }
}

fn default_skill(contract: &Contract) -> Option<&str> {
    let is_alone = contract.skills.len() == 1;
    contract.skills.iter().find(|skill| skill.default || is_alone).map(|skill| skill.id.as_str())
}

fn accepts(accepted: &[String], media_type: &str) -> bool {
    let family = format!("{}/*", media_type.split('/').next().unwrap_or_default());
    accepted.iter().any(|own| [media_type, &family, "*/*"].iter().any(|wide| own.eq_ignore_ascii_case(wide)))
}

/// A pause is stored with who may answer it.
fn still_waiting(old: &Who) -> String {
    format!("; stored pauses keep waiting for {}", named(old))
}

fn named(who: &Who) -> String {
    match who {
        Who::Caller => "the caller".into(),
        Who::Person => "a person".into(),
        Who::Scope(scope) => format!("a holder of `{scope}`"),
        other => format!("{other:?}"),
    }
}

fn taken(takes: Takes) -> &'static str {
    match takes {
        Takes::Answer => "an answer",
        Takes::Signal => "a signal",
        Takes::Nothing => "only its state",
        Takes::PeerResult => "a peer's result",
        Takes::PeerResults => "the results of several peers",
        _ => "something else",
    }
}

/// What may be stored for a resume method that takes this.
fn stored_calls(takes: Takes) -> &'static str {
    match takes {
        Takes::Answer => "pauses",
        Takes::Nothing => "waits, deadlines and clean-ups",
        Takes::PeerResult | Takes::PeerResults => "delegations",
        _ => "waits",
    }
}

fn delivered(kind: OutputKind) -> &'static str {
    match kind {
        OutputKind::Nothing => "empty",
        OutputKind::Text => "text",
        OutputKind::Json => "JSON",
        OutputKind::Files => "files",
        OutputKind::Reply => "a direct reply",
        _ => "of another kind",
    }
}
