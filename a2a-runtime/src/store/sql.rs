//! The SQL that SQLite and PostgreSQL share. Parameters are written `$1`.

use super::{Filter, Listed, Position, Whose};
use crate::protocol::TaskState;

/// Partial, so that a task is only in the indexes that it can be found by.
pub const INDEXES: &str = "
    CREATE INDEX a2a_tasks_by_context ON a2a_tasks (owner, context, updated, id, state);
    CREATE INDEX a2a_tasks_by_state ON a2a_tasks (state, updated, id);
    CREATE INDEX a2a_tasks_by_owner ON a2a_tasks (owner, updated, id) WHERE length(owner) > 0;
    CREATE INDEX a2a_tasks_by_owner_state ON a2a_tasks (owner, state, updated, id) WHERE length(owner) > 0;
    CREATE INDEX a2a_tasks_by_approver ON a2a_tasks (approver, updated, id, owner) WHERE approver IS NOT NULL;
    CREATE INDEX a2a_tasks_by_expiry ON a2a_tasks (expires) WHERE expires IS NOT NULL;
    CREATE UNIQUE INDEX a2a_tasks_by_receipt ON a2a_tasks (receipt) WHERE receipt IS NOT NULL;
    CREATE INDEX a2a_hooks_by_due ON a2a_hooks (due) WHERE due IS NOT NULL;
";

pub const CLAIM: &str = "INSERT INTO a2a_identity (one, agent, secret) VALUES (1, $1, $2) ON CONFLICT DO NOTHING";
pub const IDENTITY: &str = "SELECT agent, secret FROM a2a_identity";
pub const READ: &str = "SELECT body FROM a2a_tasks WHERE id = $1";
pub const FIND: &str = "SELECT id FROM a2a_tasks WHERE receipt = $1";
pub const PAGES: &str =
    "SELECT upto, bulk, body FROM a2a_pages WHERE task = $1 AND upto > $2 AND (NOT bulk OR $3) ORDER BY upto LIMIT $4";
pub const EXPIRED: &str = "SELECT id FROM a2a_tasks WHERE expires <= $1 ORDER BY expires LIMIT $2";
pub const ENDED: &str = "SELECT id FROM a2a_tasks WHERE state IN (3, 4, 5, 7) AND updated < $1 LIMIT $2";

pub const HOOKS: &str = "SELECT task, id, revision, body FROM a2a_hooks WHERE task = $1 ORDER BY id";
pub const DELETE_HOOK: &str = "DELETE FROM a2a_hooks WHERE task = $1 AND id = $2";
/// Takes the body, the version that it has seen, the time if it is not to idle, and its key.
pub const UPDATE_HOOK: &str = "
    UPDATE a2a_hooks SET body = $1, due = CASE WHEN woken > $2 THEN 0 ELSE CAST($3 AS BIGINT) END
    WHERE task = $4 AND id = $5 AND revision = $6";

pub const WORKING: i64 = TaskState::Working as i64;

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
    pub fn list(filter: &Filter, before: Option<Position>, limit: usize) -> Self {
        let columns = format!("updated, id, CASE WHEN length(body) <= {} THEN body END", Listed::LARGEST_BODY);
        let mut query = Self::select(&columns, filter);
        if let Some((updated, id)) = before {
            query.integer(" AND (updated, id) < (", updated.as_micros()).bytes(", ", id).text.push(')');
        }
        query.integer(" ORDER BY updated DESC, id DESC LIMIT ", limit as i64);
        query
    }

    pub fn count(filter: &Filter) -> Self {
        Self::select("count(*)", filter)
    }

    fn select(columns: &str, filter: &Filter) -> Self {
        let mut query = Self { text: format!("SELECT {columns} FROM a2a_tasks WHERE true"), ..Self::default() };
        match &filter.whose {
            // A planner uses a partial index only if the query repeats its condition.
            Whose::Owner(owner) if filter.context.is_none() => {
                query.bytes(" AND length(owner) > 0 AND owner = ", owner)
            }
            Whose::Owner(owner) => query.bytes(" AND owner = ", owner),
            Whose::Approver { scope, except } => query.bytes(" AND approver = ", scope).bytes(" AND owner <> ", except),
            Whose::Anyone => &mut query,
        };
        if let Some(context) = &filter.context {
            query.bytes(" AND context = ", context);
        }
        if let Some(state) = filter.state {
            // Adding nothing keeps a planner off the index of all tasks by state where a narrower one fits.
            let has_narrower =
                matches!((&filter.whose, &filter.context), (Whose::Approver { .. }, _) | (Whose::Owner(_), Some(_)));
            query.integer(if has_narrower { " AND state + 0 = " } else { " AND state = " }, state as i64);
        }
        if let Some(since) = filter.since {
            query.integer(" AND updated >= ", since.as_micros());
        }
        query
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

impl super::Due {
    /// The second and third parameters of [`UPDATE_HOOK`].
    pub(super) fn parameters(self) -> (i64, Option<i64>) {
        match self {
            Self::At(time) => (i64::MAX, Some(time.as_micros())),
            Self::AfterVersion(version) => (version as i64, None),
        }
    }
}

/// The migrations that a store at `version` has yet to run.
pub fn pending<T>(migrations: &[T], version: i64) -> super::Result<&[T]> {
    usize::try_from(version).ok().and_then(|version| migrations.get(version..)).ok_or_else(|| {
        format!("it has format {version} and this build reads up to {}, so run a newer build", migrations.len()).into()
    })
}
