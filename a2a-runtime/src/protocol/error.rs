use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The result of a request.
pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that failed. It changed no task, unless its kind is [`ErrorKind::Interrupted`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Error {
    /// What sort of refusal it is.
    pub kind: ErrorKind,
    /// What was wrong and what to do. Callers read it.
    pub message: String,
    /// The fields at fault.
    pub violations: Vec<Violation>,
    /// The task that the request began or answered, or may have, before the server or its store failed.
    pub task_id: Option<String>,
}

/// One field at fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// Its path, such as `items[0].sku`.
    pub field: String,
    /// What is wrong with it.
    pub description: String,
}

/// The sorts of refusal, as the specification and HTTP name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The body is not JSON.
    Parse,
    /// The body is not a request.
    InvalidRequest,
    /// There is no such method.
    MethodNotFound,
    /// A parameter or an argument is wrong.
    InvalidParams,
    /// The server failed.
    Internal,
    /// The task does not exist for this caller.
    TaskNotFound,
    /// The task has already finished.
    TaskNotCancelable,
    /// Push notifications are off.
    PushNotSupported,
    /// The request does not fit the task's state or the agent's capabilities.
    Unsupported,
    /// A media type is not accepted.
    ContentTypeNotSupported,
    /// There is no extended card, as A2A 0.3 says it.
    ExtendedCardNotConfigured,
    /// The protocol version is not served.
    VersionNotSupported,
    /// Credentials are missing or bad.
    Unauthenticated,
    /// A scope is missing, or the `Host` or `Origin` is foreign.
    Forbidden,
    /// The body is over the limit.
    TooLarge,
    /// The caller holds as much as one caller may.
    OverQuota,
    /// The server is full or shutting down.
    Unavailable,
    /// The server or its store failed after the request's work had begun, or may have.
    Interrupted,
    /// The message has come before and ran then, but the server cannot tell whether it was this caller's.
    Repeated,
}

impl ErrorKind {
    /// The JSON-RPC error code.
    pub fn code(self) -> i32 {
        match self {
            Self::Parse => -32700,
            Self::InvalidRequest | Self::TooLarge => -32600,
            Self::MethodNotFound => -32601,
            Self::InvalidParams | Self::Repeated => -32602,
            Self::Internal | Self::Unavailable | Self::Interrupted => -32603,
            Self::Unauthenticated | Self::Forbidden | Self::OverQuota => -32000,
            Self::TaskNotFound => -32001,
            Self::TaskNotCancelable => -32002,
            Self::PushNotSupported => -32003,
            Self::Unsupported => -32004,
            Self::ContentTypeNotSupported => -32005,
            Self::ExtendedCardNotConfigured => -32007,
            Self::VersionNotSupported => -32009,
        }
    }

    /// The `reason` of the error's `google.rpc.ErrorInfo`.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Parse => "JSON_PARSE",
            Self::InvalidRequest => "INVALID_REQUEST",
            Self::MethodNotFound => "METHOD_NOT_FOUND",
            Self::InvalidParams => "INVALID_PARAMS",
            Self::Internal => "INTERNAL_ERROR",
            Self::TaskNotFound => "TASK_NOT_FOUND",
            Self::TaskNotCancelable => "TASK_NOT_CANCELABLE",
            Self::PushNotSupported => "PUSH_NOTIFICATION_NOT_SUPPORTED",
            Self::Unsupported => "UNSUPPORTED_OPERATION",
            Self::ContentTypeNotSupported => "CONTENT_TYPE_NOT_SUPPORTED",
            Self::ExtendedCardNotConfigured => "EXTENDED_AGENT_CARD_NOT_CONFIGURED",
            Self::VersionNotSupported => "VERSION_NOT_SUPPORTED",
            Self::Unauthenticated => "UNAUTHENTICATED",
            Self::Forbidden => "PERMISSION_DENIED",
            Self::TooLarge => "REQUEST_TOO_LARGE",
            Self::OverQuota => "QUOTA_EXCEEDED",
            Self::Unavailable => "UNAVAILABLE",
            Self::Interrupted => "INTERRUPTED",
            Self::Repeated => "MESSAGE_REPEATED",
        }
    }

    /// A kind that is added to [`Self::reason`] goes here too.
    #[cfg(any(test, feature = "client"))]
    const ALL: [Self; 19] = {
        use ErrorKind::*;
        [
            Parse,
            InvalidRequest,
            MethodNotFound,
            InvalidParams,
            Internal,
            TaskNotFound,
            TaskNotCancelable,
            PushNotSupported,
            Unsupported,
            ContentTypeNotSupported,
            ExtendedCardNotConfigured,
            VersionNotSupported,
            Unauthenticated,
            Forbidden,
            TooLarge,
            OverQuota,
            Unavailable,
            Interrupted,
            Repeated,
        ]
    };

    #[cfg(any(test, feature = "client"))]
    pub(crate) fn of_reason(reason: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.reason() == reason)
    }

    /// For an agent that gives no reason. Of the kinds that share a code, it is the one that the specification means.
    #[cfg(feature = "client")]
    pub(crate) fn of_code(code: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| i64::from(kind.code()) == code && code != -32000)
    }

    /// An error of this kind.
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), violations: Vec::new(), task_id: None }
    }
}

impl Error {
    /// Invalid parameters, with one field at fault.
    pub fn invalid(field: impl Into<String>, description: impl Into<String>) -> Self {
        Self::invalid_fields(vec![Violation { field: field.into(), description: description.into() }])
    }

    /// Invalid parameters. The message names each field too, since many clients show nothing else.
    pub fn invalid_fields(violations: Vec<Violation>) -> Self {
        let list: Vec<_> =
            violations.iter().map(|violation| format!("`{}`: {}", violation.field, violation.description)).collect();
        Self { violations, ..ErrorKind::InvalidParams.because(format!("Invalid parameters. {}", list.join("; "))) }
    }

    /// The error's details in the `google.rpc` model.
    pub fn details(&self) -> Value {
        let mut details = Vec::new();
        if !self.violations.is_empty() {
            details.push(
                json!({"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": self.violations}),
            );
        }
        let mut info = json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": self.kind.reason(), "domain": "a2a-protocol.org"});
        if let Some(task_id) = &self.task_id {
            info["metadata"] = json!({"taskId": task_id});
        }
        details.push(info);
        details.into()
    }
}

#[cfg(test)]
mod tests {
    use super::ErrorKind;

    #[test]
    fn each_kind_has_its_own_reason() {
        assert_eq!(ErrorKind::ALL.map(|kind| ErrorKind::of_reason(kind.reason())), ErrorKind::ALL.map(Some));
    }
}
