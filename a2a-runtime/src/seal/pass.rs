//! At the start: checks the host's keys, rotates the ring, and seals what the store holds in the clear.

use super::keys::SealKeys;
use super::ring::{Place, Ring, RingKeys, is_sealed};
use crate::protocol::TaskState;
use crate::store::{Edit, Head, Item, ItemKind, ItemWalk, Lanes, Listed, Result, Store, TaskWalk, Uuid, Whose, Write};
use crate::task::log::whole_stretches;
use crate::task::record::Record;
use futures_util::future::try_join_all;
use std::sync::Arc;
use std::time::Duration;

const PAGES_AT_ONCE: usize = 16;
/// A replica that has no keys looks for a seal each second, and stops once it finds one.
const OTHERS_STOP_WITHIN: Duration = Duration::from_secs(3);

/// The ring of a store that is now wholly sealed. With a wrong key or none, it changes nothing.
///
/// `is_new` says that no server has used the store before.
pub async fn prepare(store: &dyn Store, keys: Option<&SealKeys>, is_new: bool) -> Result<Option<Ring>> {
    loop {
        let stored = store.item(ItemKind::SEAL, &[]).await?;
        let keys = match (keys, &stored) {
            (Some(keys), _) => keys,
            (None, None) => return Ok(None),
            (None, Some(_)) => return Err("it is sealed, so set A2A_SEAL_KEYS to its key".into()),
        };
        let next = match stored.as_ref().map(|item| RingKeys::open(item, keys)).transpose()? {
            None => RingKeys::new(),
            Some((mut ring, false)) => {
                tracing::info!("rotating the store's seal to the first key of A2A_SEAL_KEYS");
                ring.add_key_for_bodies();
                ring
            }
            Some((ring, true)) if ring.is_complete => return Ok(Some(ring.into())),
            Some((mut ring, true)) => {
                if !is_new {
                    seal_everything(store, &ring.clone().into()).await?;
                }
                ring.is_complete = true;
                ring
            }
        };
        // If this is refused, another replica has changed the ring, and the next round starts from that.
        store.edit(vec![Edit::put(next.to_item(keys), stored.as_ref())], None).await?;
        if next.is_complete
            && !is_new
            && let Err(cause) = store.scrub().await
        {
            tracing::warn!("the store's files still hold what they did before, until the next try: {cause}");
        }
    }
}

async fn seal_everything(store: &dyn Store, ring: &Ring) -> Result<()> {
    tracing::info!("sealing the store; it is safe to stop the server meanwhile");
    if store.sharing().is_some() {
        tokio::time::sleep(OTHERS_STOP_WITHIN).await;
    }
    // A last write of another replica can land behind a walk, so they go on until one finds nothing.
    while seal_tasks(store, ring).await? | seal_items(store, ring).await? {}
    Ok(())
}

/// Returns whether it found any that was not sealed.
async fn seal_tasks(store: &dyn Store, ring: &Ring) -> Result<bool> {
    let (mut walk, mut has_found_any) = (TaskWalk::new(Whose::Anyone, TaskState::ALL), false);
    while let Some(mut batch) = walk.next(store).await? {
        batch.retain(|listed| listed.row.as_ref().is_none_or(|row| !is_sealed(&row.body)));
        // Small tasks go together, so that their writes share commits. Each large one has the memory to itself.
        let (small, large): (Vec<_>, Vec<_>) = batch.into_iter().partition(is_small);
        let small: Vec<_> = small.iter().map(|listed| seal_task(store, ring, listed.position.1)).collect();
        has_found_any |= try_join_all(small).await?.contains(&true);
        for listed in large {
            has_found_any |= seal_task(store, ring, listed.position.1).await?;
        }
    }
    Ok(has_found_any)
}

fn is_small(listed: &Listed) -> bool {
    let record = listed.row.as_ref().and_then(|row| Record::decode(row).ok());
    record.is_some_and(|record| record.positions.paged(Lanes::ALL) == 0)
}

/// Seals the pages, and the row last. It gives up if a write is refused, since the next walk then looks again.
async fn seal_task(store: &dyn Store, ring: &Ring, task: Uuid) -> Result<bool> {
    let (head, row) = (store.head(task).await?, store.read(task).await?.filter(|row| !is_sealed(&row.body)));
    let (Some(mut head), Some(row)) = (head, row) else { return Ok(false) };
    let mut after = 0;
    loop {
        let pages = whole_stretches(store.pages(task, after, Lanes::ALL, PAGES_AT_ONCE).await?, PAGES_AT_ONCE);
        let Some(last) = pages.last() else { break };
        after = last.end;
        let pages: Vec<_> =
            pages.iter().filter(|page| !is_sealed(&page.body)).map(|page| ring.seal_page(task, page)).collect();
        if pages.is_empty() {
            continue;
        }
        head.version += 1;
        let write = Write { head: head.clone(), body: row.body.clone(), pages, ..Write::default() };
        if !store.write(Arc::new(write)).await? {
            return Ok(true);
        }
    }
    let head = Head { version: head.version + 1, ..ring.head(&head) };
    let body = ring.seal(Place::Row(task, head.version), &[&row.body]);
    store.write(Arc::new(Write { head, body, ..Write::default() })).await.map(|_| true)
}

/// Returns whether it has sealed any.
async fn seal_items(store: &dyn Store, ring: &Ring) -> Result<bool> {
    let mut has_sealed_any = false;
    // The format and the ring are read before there are any keys.
    for kind in (0..=u8::MAX).map(ItemKind).filter(|kind| ![ItemKind::FORMAT, ItemKind::SEAL].contains(kind)) {
        let mut walk = ItemWalk::new(kind);
        while let Some(mut batch) = walk.next(store).await? {
            batch.retain(|item| !is_sealed(&item.body));
            let edits: Vec<_> = batch.into_iter().map(|item| store.edit(sealing(ring, item), None)).collect();
            has_sealed_any |= try_join_all(edits).await?.contains(&true);
        }
    }
    Ok(has_sealed_any)
}

/// The revision stays, since for some kinds it has a meaning.
fn sealing(ring: &Ring, item: Item) -> Vec<Edit> {
    let sealed = ring.seal_item(&item);
    if sealed.key == item.key {
        vec![Edit::Replace(sealed, item.revision)]
    } else {
        vec![Edit::Insert(sealed), Edit::Delete(item)]
    }
}
