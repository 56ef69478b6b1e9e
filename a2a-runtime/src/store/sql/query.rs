//! The searches whose text depends on their arguments.

use crate::protocol::{TaskState, Timestamp};
use crate::store::{Filter, ItemKind, Listed, Position, Whose};

/// The conditions of the two indexes that together hold all tasks.
const AT_REST_OR_RUNNING: &[&str] = &["NOT is_running", "is_running"];

/// A limit or a place in a log as SQL takes it. No stored one is as large as those that do not fit.
pub fn bound(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

pub enum Parameter {
    Bytes(Vec<u8>),
    Integer(i64),
}

#[derive(Default)]
pub struct Query {
    pub text: String,
    pub parameters: Vec<Parameter>,
}

impl Query {
    /// Gives the time of the update, the id, the version and perhaps the body.
    pub fn list(filter: &Filter, before: Option<Position>, limit: usize) -> Self {
        let columns = format!("updated, id, version, CASE WHEN length(body) <= {} THEN body END", Listed::LARGEST_BODY);
        let mut query = Self::matching(filter);
        if let Some((updated, id)) = before {
            query.integer(" AND (updated, id) < (", updated.as_micros()).bytes(", ", id).text.push(')');
        }
        query.integer(" ORDER BY updated DESC, id DESC LIMIT ", bound(limit));
        let (parts, limit) = (Self::parts(filter), query.parameters.len());
        query.select(&columns, parts);
        if parts.len() > 1 {
            query.text += &format!(" ORDER BY updated DESC, id DESC LIMIT ${limit}");
        }
        query
    }

    /// Gives counts to add up.
    pub fn count(filter: &Filter) -> Self {
        let mut query = Self::matching(filter);
        if !Self::has_stored_count(filter) {
            query.select("count(*)", Self::parts(filter));
            return query;
        }
        const STORED: &str = "SELECT CAST(coalesce(sum(tasks), 0) AS BIGINT) FROM a2a_counts WHERE";
        const UNCOUNTED: &str = "SELECT count(*) FROM a2a_task_rows WHERE is_running AND waits_for IS NULL";
        let conditions = &query.text;
        query.text = match filter.whose {
            Whose::Waiting { .. } => format!("{STORED} length(waits_for) > 0{conditions}"),
            Whose::Owner(_) | Whose::Anyone => format!("{STORED} true{conditions} UNION ALL {UNCOUNTED}{conditions}"),
        };
        query
    }

    /// Whether `a2a_counts` can be used. It knows no contexts or times, and has an empty `waits_for` for none
    /// and for a working task.
    pub fn has_stored_count(filter: &Filter) -> bool {
        let may_be_working = filter.state.is_none_or(|state| state == TaskState::Working);
        let lacks_key = matches!(&filter.whose, Whose::Waiting { key, .. } if key.is_empty() || may_be_working);
        filter.context.is_none() && filter.since.is_none() && !lacks_key
    }

    /// Gives ids.
    pub fn ended(before: Timestamp, limit: usize) -> Self {
        const OWES_NOTHING: &str =
            " AND NOT EXISTS (SELECT 1 FROM a2a_items WHERE task = a2a_task_rows.id AND due IS NOT NULL)";
        let mut query = Self::default();
        query.integer(" AND state IN (3, 4, 5, 7) AND updated < ", before.as_micros()).text += OWES_NOTHING;
        query.select("id", AT_REST_OR_RUNNING);
        query.integer(" LIMIT ", bound(limit));
        query
    }

    /// Gives the time to wake and the id.
    pub fn wakes(after: Option<Position>, limit: usize) -> Self {
        let mut query = Self::default();
        if let Some((wake, id)) = after {
            query.integer(" AND (wake, id) > (", wake.as_micros()).bytes(", ", id).text.push(')');
        }
        query.integer(" ORDER BY wake, id LIMIT ", bound(limit)).select("wake, id", &["wake IS NOT NULL"]);
        query
    }

    /// Gives the fields of an item.
    pub fn due(kind: ItemKind, after: Option<(Timestamp, Vec<u8>)>, limit: usize) -> Self {
        const DUE: &str =
            "SELECT kind, key, task, revision, due, body FROM a2a_items WHERE due IS NOT NULL AND kind = ";
        let mut query = Self::default();
        query.integer(DUE, kind.0.into());
        if let Some((due, key)) = after {
            query.integer(" AND (due, key) > (", due.as_micros()).bytes(", ", key).text.push(')');
        }
        query.integer(" ORDER BY due, key LIMIT ", bound(limit));
        query
    }

    /// The condition of each index that a filter must search.
    fn parts(filter: &Filter) -> &'static [&'static str] {
        match &filter.whose {
            Whose::Anyone => AT_REST_OR_RUNNING,
            Whose::Owner(_) if filter.context.is_none() => &["length(owner) > 0"],
            Whose::Owner(_) | Whose::Waiting { .. } => &["true"],
        }
    }

    /// Only the conditions, which [`Self::select`] makes a statement of.
    fn matching(filter: &Filter) -> Self {
        let mut query = Self::default();
        match &filter.whose {
            Whose::Owner(owner) => _ = query.bytes(" AND owner = ", owner),
            Whose::Waiting { key, except } => {
                query.bytes(" AND waits_for = ", key);
                if let Some(except) = except {
                    query.bytes(" AND owner <> ", except);
                }
            }
            Whose::Anyone => {}
        }
        if let Some(context) = &filter.context {
            query.bytes(" AND context = ", context);
        }
        if let Some(state) = filter.state {
            query.integer(" AND state = ", state as i64);
        }
        if let Some(since) = filter.since {
            query.integer(" AND updated >= ", since.as_micros());
        }
        query
    }

    /// Applies the text so far to each part of the tasks, and joins the results.
    fn select(&mut self, columns: &str, parts: &[&str]) {
        let select = |part: &&str| format!("SELECT {columns} FROM a2a_task_rows WHERE {part}{}", self.text);
        let nested = |part| format!("SELECT * FROM ({}) AS part", select(part));
        self.text = match parts {
            [part] => select(part),
            parts => parts.iter().map(nested).collect::<Vec<_>>().join(" UNION ALL "),
        };
    }

    fn bytes(&mut self, text: &str, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.push(text, Parameter::Bytes(bytes.as_ref().into()))
    }

    fn integer(&mut self, text: &str, integer: i64) -> &mut Self {
        self.push(text, Parameter::Integer(integer))
    }

    fn push(&mut self, text: &str, parameter: Parameter) -> &mut Self {
        self.parameters.push(parameter);
        self.text += &format!("{text}${}", self.parameters.len());
        self
    }
}
