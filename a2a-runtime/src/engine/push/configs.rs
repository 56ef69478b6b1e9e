//! The calls that make, read and delete configs.

use super::{Subscription, encode};
use crate::engine::log::not_found;
use crate::engine::record::Record;
use crate::engine::stream::Replay;
use crate::engine::{Actor, Engine, Result, check_tenant, ids, push_is_off, store_failed};
use crate::protocol::{Error, ErrorKind, PushConfig, PushRequest};
use crate::store::Hook;
use http::HeaderValue;
use std::sync::Arc;

const LONGEST_FIELD: usize = 8192;

impl Engine {
    /// `CreateTaskPushNotificationConfig`.
    pub async fn create_push_config(&self, actor: &Actor, config: PushConfig, v0_3: bool) -> Result<PushConfig> {
        let record = self.task_for_push(actor, config.tenant.as_ref(), &config.task_id).await?;
        let (hook, shown) = self.hook(&record, config, v0_3).await?;
        if !self.store.put_hook(hook, self.limits.push_configs_per_task).await.map_err(store_failed)? {
            return Err(self
                .load(record.id)
                .await?
                .map_or_else(|| not_found(&shown.task_id), |_| self.too_many_configs()));
        }
        self.wake_delivery();
        Ok(shown)
    }

    /// A config that is stored with the message that it came with. `record` is the task before that message.
    pub(in crate::engine) async fn hook_with_message(
        &self,
        record: &Record,
        config: PushConfig,
        v0_3: bool,
    ) -> Result<Hook> {
        check_tenant(config.tenant.as_ref())?;
        Ok(self.hook(record, config, v0_3).await?.0)
    }

    /// `GetTaskPushNotificationConfig`.
    pub async fn get_push_config(&self, actor: &Actor, request: PushRequest) -> Result<PushConfig> {
        let record = self.task_for_push(actor, request.tenant.as_ref(), &request.task_id).await?;
        self.limits.check_id("id", &request.id)?;
        let found = self.subscriptions(&record).await?.into_iter().find(|known| known.config.id == request.id);
        let missing =
            || ErrorKind::TaskNotFound.because(format!("The task has no push notification config {:?}.", request.id));
        found.map(|found| without_secrets(found.config)).ok_or_else(missing)
    }

    /// `ListTaskPushNotificationConfigs`: a page, and the token of the next.
    pub async fn list_push_configs(&self, actor: &Actor, request: PushRequest) -> Result<(Vec<PushConfig>, String)> {
        let record = self.task_for_push(actor, request.tenant.as_ref(), &request.task_id).await?;
        let size = match request.page_size {
            None | Some(0) => usize::MAX,
            Some(size) => usize::try_from(size).map_err(|_| Error::invalid("pageSize", "must not be negative"))?,
        };
        let all = self.subscriptions(&record).await?.into_iter().map(|known| without_secrets(known.config));
        let mut rest = all.filter(|config| request.page_token.as_ref().is_none_or(|first| config.id >= *first));
        Ok((rest.by_ref().take(size).collect(), rest.next().map(|next| next.id).unwrap_or_default()))
    }

    /// `DeleteTaskPushNotificationConfig`.
    pub async fn delete_push_config(&self, actor: &Actor, request: PushRequest) -> Result<()> {
        let record = self.task_for_push(actor, request.tenant.as_ref(), &request.task_id).await?;
        self.limits.check_id("id", &request.id)?;
        self.store.delete_hook(record.id, &request.id).await.map_err(store_failed)
    }

    async fn task_for_push(&self, actor: &Actor, tenant: Option<&String>, task_id: &str) -> Result<Arc<Record>> {
        self.ports.push.as_ref().ok_or_else(push_is_off)?;
        check_tenant(tenant)?;
        self.owned(actor, self.task_id("taskId", task_id)?).await
    }

    async fn subscriptions(&self, record: &Record) -> Result<Vec<Subscription>> {
        if record.log_length() == 0 {
            return Ok(Vec::new());
        }
        self.store.hooks(record.id).await.map_err(store_failed)?.iter().map(Subscription::of).collect()
    }

    async fn hook(&self, record: &Record, mut config: PushConfig, v0_3: bool) -> Result<(Hook, PushConfig)> {
        config.task_id = record.id.to_string();
        config.url = config.url.trim().into();
        check(&config)?;
        let known = self.subscriptions(record).await?;
        if config.id.is_empty() {
            // Clients send their config again with each message, which must not double each notification.
            let same_receiver =
                known.iter().find(|known| known.config.url == config.url).map(|known| known.config.id.clone());
            config.id = same_receiver
                .unwrap_or_else(|| if v0_3 { config.task_id.clone() } else { ids::random_id().to_string() });
        }
        self.limits.check_id("id", &config.id)?;
        let count = known.len();
        let (position, replay) = match known.into_iter().find(|known| known.config.id == config.id) {
            Some(replaced) => (replaced.position, replaced.replay),
            None if count >= self.limits.push_configs_per_task => return Err(self.too_many_configs()),
            None => (
                record.log_length(),
                Replay::after(record, self.story(&Arc::new(record.clone())).await?.fold().trail()),
            ),
        };
        let body = encode(&Subscription { config: config.clone(), v0_3, position, replay, failing: None });
        let revision = i64::from_le_bytes(ids::random_bytes()) >> 1;
        Ok((Hook { task: record.id, id: config.id.clone(), revision, body }, without_secrets(config)))
    }

    fn too_many_configs(&self) -> Error {
        Error::invalid(
            "id",
            format!(
                "the task has its limit of {} push notification configs; delete one first",
                self.limits.push_configs_per_task
            ),
        )
    }
}

fn check(config: &PushConfig) -> Result<()> {
    let is_usable = |url: reqwest::Url| {
        matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
    };
    if config.url.len() > LONGEST_FIELD || !config.url.parse().is_ok_and(is_usable) {
        return Err(Error::invalid("url", "must be an http or https URL, with no user or password"));
    }
    let authentication = config.authentication.as_ref();
    if authentication.is_some_and(|authentication| authentication.scheme.trim().is_empty()) {
        return Err(Error::invalid("authentication.scheme", "is required"));
    }
    let headers = [
        ("token", config.token.as_ref()),
        ("authentication.scheme", authentication.map(|authentication| &authentication.scheme)),
        ("authentication.credentials", authentication.and_then(|authentication| authentication.credentials.as_ref())),
    ];
    match headers.into_iter().find(|(_, value)| {
        value.is_some_and(|value| value.len() > LONGEST_FIELD || HeaderValue::from_str(value).is_err())
    }) {
        Some((field, _)) => {
            Err(Error::invalid(field, format!("must fit in a header: one line of at most {LONGEST_FIELD} bytes")))
        }
        None => Ok(()),
    }
}

fn without_secrets(mut config: PushConfig) -> PushConfig {
    config.token = None;
    config.authentication.iter_mut().for_each(|authentication| authentication.credentials = None);
    config
}
