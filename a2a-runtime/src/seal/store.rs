//! The store's traits, on another store that gets only sealed values.

use super::keys::SealKeys;
use super::ring::{Name, Place, Ring, RingKeys};
use crate::lock;
use crate::protocol::Timestamp;
use crate::store::{
    Bytes, Edit, Filter, Head, Identity, Item, ItemKind, Items, Lanes, Listed, Page, Position, Result, Row, Search,
    Sharing, Store, Tasks, Uuid, Whose, Write,
};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

pub struct SealedStore {
    inner: Box<dyn Store>,
    keys: SealKeys,
    ring: Mutex<Arc<Ring>>,
}

impl SealedStore {
    pub fn new(inner: Box<dyn Store>, keys: SealKeys, ring: Ring) -> Self {
        Self { inner, keys, ring: Arc::new(ring).into() }
    }

    fn ring(&self) -> Arc<Ring> {
        lock(&self.ring).clone()
    }

    /// Reads the ring again if another replica has rotated it. A server that lacks the new key fails as the store would,
    /// so it takes no task for a damaged one.
    async fn ring_for(&self, bodies: impl IntoIterator<Item = &Bytes>) -> Result<Arc<Ring>> {
        let ring = self.ring();
        if !bodies.into_iter().any(|body| ring.lacks_key_of(body)) {
            return Ok(ring);
        }
        let stored = self.inner.item(ItemKind::SEAL, &[]).await?.ok_or("its seal is gone")?;
        let ring = Arc::new(Ring::from(RingKeys::open(&stored, &self.keys)?.0));
        *lock(&self.ring) = ring.clone();
        Ok(ring)
    }

    async fn open_items(&self, items: Vec<Item>) -> Result<Vec<Item>> {
        let ring = self.ring_for(Vec::from_iter(items.iter().map(|item| &item.body))).await?;
        Ok(items.into_iter().map(|item| ring.open_item(item)).collect())
    }

    fn filter(&self, filter: &Filter) -> Filter {
        let ring = self.ring();
        let whose = match &filter.whose {
            Whose::Owner(owner) => Whose::Owner(ring.digest(Name::Owner, owner)),
            Whose::Waiting { key, except } => Whose::Waiting {
                key: ring.digest(Name::WaitsFor, key),
                except: except.as_ref().map(|owner| ring.digest(Name::Owner, owner)),
            },
            Whose::Anyone => Whose::Anyone,
        };
        Filter { whose, context: filter.context.as_ref().map(|context| ring.digest(Name::Context, context)), ..*filter }
    }
}

fn seal_edits(ring: &Ring, edits: &[Edit]) -> Vec<Edit> {
    let seal = |edit: &Edit| match edit {
        Edit::Insert(item) => Edit::Insert(ring.seal_item(item)),
        Edit::Replace(item, revision) => Edit::Replace(ring.seal_item(item), *revision),
        Edit::Delete(item) => Edit::Delete(Item { key: ring.key(item.kind, &item.key), body: Bytes::new(), ..*item }),
    };
    edits.iter().map(seal).collect()
}

fn open_row(ring: &Ring, task: Uuid, Row { version, body }: Row) -> Row {
    Row { version, body: ring.open(Place::Row(task, version), &body) }
}

#[async_trait::async_trait]
impl Store for SealedStore {
    fn location(&self) -> String {
        self.inner.location()
    }

    fn is_durable(&self) -> bool {
        self.inner.is_durable()
    }

    async fn claim(&self, candidate: Identity) -> Result<Identity> {
        self.inner.claim(candidate).await
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        self.inner.sharing()
    }

    async fn close(&self) {
        self.inner.close().await;
    }
}

#[async_trait::async_trait]
impl Tasks for SealedStore {
    async fn write(&self, write: Arc<Write>) -> Result<bool> {
        let (ring, task) = (self.ring(), write.head.id);
        let sealed = Write {
            head: ring.head(&write.head),
            body: ring.seal(Place::Row(task, write.head.version), &[&write.body]),
            pages: write.pages.iter().map(|page| ring.seal_page(task, page)).collect(),
            edits: seal_edits(&ring, &write.edits),
            wake_items: write.wake_items,
        };
        self.inner.write(sealed.into()).await
    }

    async fn read(&self, task: Uuid) -> Result<Option<Row>> {
        let Some(row) = self.inner.read(task).await? else { return Ok(None) };
        Ok(Some(open_row(&*self.ring_for([&row.body]).await?, task, row)))
    }

    /// Its names are digests.
    async fn head(&self, task: Uuid) -> Result<Option<Head>> {
        self.inner.head(task).await
    }

    async fn pages(&self, task: Uuid, after: u64, lanes: Lanes, limit: usize) -> Result<Vec<Page>> {
        let pages = self.inner.pages(task, after, lanes, limit).await?;
        let ring = self.ring_for(Vec::from_iter(pages.iter().map(|page| &page.body))).await?;
        Ok(pages
            .into_iter()
            .map(|page| Page { body: ring.open(Place::Page(task, &page), &page.body), ..page })
            .collect())
    }

    async fn delete(&self, tasks: &[Uuid]) -> Result<()> {
        self.inner.delete(tasks).await
    }

    async fn scrub(&self) -> Result<()> {
        self.inner.scrub().await
    }
}

#[async_trait::async_trait]
impl Search for SealedStore {
    async fn list(&self, filter: &Filter, before: Option<Position>, limit: usize) -> Result<Vec<Listed>> {
        let all = self.inner.list(&self.filter(filter), before, limit).await?;
        let ring =
            self.ring_for(Vec::from_iter(all.iter().flat_map(|listed| &listed.row).map(|row| &row.body))).await?;
        let open = |Listed { position, row }| Listed { position, row: row.map(|row| open_row(&ring, position.1, row)) };
        Ok(all.into_iter().map(open).collect())
    }

    async fn count(&self, filter: &Filter) -> Result<u64> {
        self.inner.count(&self.filter(filter)).await
    }

    async fn running(&self) -> Result<Vec<(Uuid, u64)>> {
        self.inner.running().await
    }

    async fn wakes(&self, after: Option<Position>, limit: usize) -> Result<Vec<Position>> {
        self.inner.wakes(after, limit).await
    }

    async fn ended(&self, before: Timestamp, limit: usize) -> Result<Vec<Uuid>> {
        self.inner.ended(before, limit).await
    }
}

/// Where keys are digests, items come in the order of those, and a range can only name one key or one caller's.
#[async_trait::async_trait]
impl Items for SealedStore {
    async fn edit(&self, edits: Vec<Edit>, unchanged: Option<(Uuid, u64)>) -> Result<bool> {
        self.inner.edit(seal_edits(&self.ring(), &edits), unchanged).await
    }

    async fn items(&self, kind: ItemKind, keys: RangeInclusive<Vec<u8>>, limit: usize) -> Result<Vec<Item>> {
        let ring = self.ring();
        self.open_items(self.inner.items(kind, ring.key(kind, keys.start())..=ring.key(kind, keys.end()), limit).await?)
            .await
    }

    async fn due(&self, kind: ItemKind, after: Option<(Timestamp, Vec<u8>)>, limit: usize) -> Result<Vec<Item>> {
        let after = after.map(|(due, key)| (due, self.ring().key(kind, &key)));
        self.open_items(self.inner.due(kind, after, limit).await?).await
    }
}
