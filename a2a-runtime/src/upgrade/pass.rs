//! One pass over all that a store holds.

use super::convert::{self, Entries};
use crate::protocol::TaskState;
use crate::store::{
    Bytes, Edit, Item, ItemKind, ItemWalk, Lanes, Listed, Page, Result, Row, Store, TaskWalk, Uuid, Whose, Write,
};
use crate::task::format::{self, FORMAT, Unreadable};
use crate::task::ids::{RECEIPT_BYTES, receipt_key};
use crate::task::log::{Frame, Log, pages_of_stretch, whole_stretches};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use std::sync::Arc;

const PAGES_AT_ONCE: usize = 16;

pub async fn to_current_format(store: &dyn Store, secret: &[u8; 32]) -> Result<()> {
    match store.item(ItemKind::FORMAT, &[]).await?.and_then(|marker| marker.body.first().copied()) {
        Some(FORMAT) => return Ok(()),
        Some(newer) if newer > FORMAT => {
            return Err(
                format!("it has format {newer} and this build reads up to {FORMAT}, so run a newer build").into()
            );
        }
        _ => {}
    }
    // Format 1 overwrote nothing, and the writes below would bury its deleted text where no later scrub finds it.
    if let Err(cause) = store.scrub().await {
        tracing::warn!("the store's files may keep text that was deleted before the upgrade: {cause}");
    }
    let upgraded = upgrade_tasks(store).await?;
    for kind in [ItemKind::PUSH_CONFIG, ItemKind::ACCOUNT] {
        upgrade_items(store, kind, upgrade_body).await?;
    }
    upgrade_items(store, ItemKind::RECEIPT, |receipt| upgrade_receipt(receipt, secret)).await?;
    // If this is refused, another replica has finished first.
    let marker =
        Item { kind: ItemKind::FORMAT, key: Vec::new(), task: None, revision: 1, due: None, body: vec![FORMAT].into() };
    store.edit(vec![Edit::Insert(marker)], None).await?;
    if upgraded > 0 {
        tracing::info!("the store's {upgraded} tasks are now in format {FORMAT}");
    }
    Ok(())
}

fn is_current(body: &[u8]) -> bool {
    body.first() == Some(&FORMAT)
}

/// Returns how many tasks the store has.
async fn upgrade_tasks(store: &dyn Store) -> Result<usize> {
    let (mut walk, mut upgraded) = (TaskWalk::new(Whose::Anyone, TaskState::ALL), 0);
    while let Some(batch) = walk.next(store).await? {
        if upgraded == 0 {
            tracing::info!("upgrading the store to format {FORMAT}; it is safe to stop the server meanwhile");
        }
        upgraded += batch.len();
        // Small tasks go together, so that their writes share commits. Each large one has the memory to itself.
        let is_small = |listed: &Listed| listed.row.as_ref().is_some_and(|row| convert::is_unpaged(&row.body));
        let (small, large): (Vec<_>, Vec<_>) = batch.into_iter().partition(is_small);
        stream::iter(small).map(Ok).try_for_each_concurrent(None, |listed| upgrade_task(store, listed)).await?;
        for listed in large {
            upgrade_task(store, listed).await?;
        }
    }
    Ok(upgraded)
}

/// A task that cannot be read is logged and left as it is, so that it does not keep the others from being served.
async fn upgrade_task(store: &dyn Store, Listed { position: (_, task), mut row }: Listed) -> Result<()> {
    let mut refused_version = None;
    loop {
        if row.is_none() {
            row = store.read(task).await?;
        }
        let Some(row) = row.take().filter(|row| !is_current(&row.body)) else { return Ok(()) };
        // No other replica has changed the task, so trying again would never end.
        if refused_version.replace(row.version) == Some(row.version) {
            tracing::error!(%task, "a task cannot be upgraded: another task holds one of its receipts");
            return Ok(());
        }
        match rewrite(store, task, row).await {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(error) if error.is::<Unreadable>() => {
                tracing::error!(%task, "a task cannot be upgraded: {error}");
                return Ok(());
            }
            Err(error) => return Err(error),
        }
    }
}

/// Rewrites the pages, and the record last. Returns `false` if a write is refused, as when another replica was first.
async fn rewrite(store: &dyn Store, id: Uuid, row: Row) -> Result<bool> {
    let (mut task, tail, end) = convert::record(&row.body)?;
    if task.record.id != id {
        return Err(Unreadable("a row holds another task's id".into()).into());
    }
    let (mut version, mut after) = (row.version, 0);
    let paged = if convert::is_unpaged(&row.body) { 0 } else { end };
    while after < paged {
        let stored = whole_stretches(store.pages(id, after, Lanes::ALL, PAGES_AT_ONCE).await?, PAGES_AT_ONCE);
        let Some(last) = stored.last() else { break };
        after = last.end;
        let mut write = Write { body: row.body.clone(), ..Write::default() };
        for stretch in stored.chunk_by(|a, b| a.end == b.end) {
            let pages = if is_current(&stretch[0].body) {
                stretch.to_vec()
            } else {
                convert_page(id, &stretch[0], &mut write)?
            };
            pages.iter().for_each(|page| task.record.positions.note_page(page));
            let logs = pages.iter().map(Log::of_page).collect::<std::result::Result<Vec<_>, _>>()?;
            add_in_order(&mut task, logs.iter().flat_map(Log::frames).collect())?;
        }
        if !write.pages.is_empty() {
            version += 1;
            write.head = crate::store::Head { version, ..task.record.head() };
            if !store.write(Arc::new(write)).await? {
                return Ok(false);
            }
        }
    }
    add_in_order(&mut task, tail.log.frames().collect())?;
    let mut record = task.finish(end);
    record.version = version + 1;
    let (body, edits) = (record.encode_with(&tail.log), receipt_edits(id, &tail).collect());
    store.write(Arc::new(Write { head: record.head(), body, edits, ..Write::default() })).await
}

/// Adds what replaces a page to a write, and returns those new pages.
fn convert_page(task: Uuid, old: &Page, write: &mut Write) -> std::result::Result<Vec<Page>, Unreadable> {
    let entries = convert::page(&old.body, old.end)?;
    let mut pages = pages_of_stretch(&mut entries.log.frames().collect::<Vec<_>>(), old.end);
    // Only a page of the same lane replaces the old one.
    if pages.iter().all(|page| page.lane != old.lane) {
        pages.push(Page { body: format::wrap(0, |_| {}), ..*old });
    }
    write.pages.extend(pages.iter().cloned());
    write.edits.extend(receipt_edits(task, &entries));
    Ok(pages)
}

fn add_in_order(task: &mut convert::Task, mut frames: Vec<Frame>) -> std::result::Result<(), Unreadable> {
    frames.sort_by_key(|frame| frame.position);
    frames.iter().try_for_each(|frame| frame.entry()?.map_or(Ok(()), |entry| task.add(frame, &entry)))
}

fn receipt_edits(task: Uuid, entries: &Entries) -> impl Iterator<Item = Edit> {
    entries.receipts.iter().map(move |receipt| {
        let key = receipt.as_bytes().into();
        Edit::Insert(Item {
            kind: ItemKind::RECEIPT,
            key,
            task: Some(task),
            revision: 1,
            due: None,
            body: Bytes::new(),
        })
    })
}

/// `upgrade` gives the edits that an item needs, if any. If they are refused, another replica has made them.
async fn upgrade_items(store: &dyn Store, kind: ItemKind, upgrade: impl Fn(Item) -> Option<Vec<Edit>>) -> Result<()> {
    let mut walk = ItemWalk::new(kind);
    while let Some(batch) = walk.next(store).await? {
        let edits: Vec<_> = batch.into_iter().filter_map(&upgrade).map(|edits| store.edit(edits, None)).collect();
        try_join_all(edits).await?;
    }
    Ok(())
}

fn upgrade_body(item: Item) -> Option<Vec<Edit>> {
    let body = (!is_current(&item.body)).then(|| convert::item(item.kind, &item.body))?;
    let body = body.inspect_err(|cause| tracing::error!("{item:?} cannot be upgraded: {cause}")).ok()?;
    Some(vec![Edit::put(Item { body, ..item.clone() }, Some(&item))])
}

/// In format 1, a receipt was the message's digest with no key.
fn upgrade_receipt(receipt: Item, secret: &[u8; 32]) -> Option<Vec<Edit>> {
    let key = (receipt.key.len() != RECEIPT_BYTES).then(|| receipt_key(secret, &receipt.key))?;
    Some(vec![Edit::Insert(Item { key, ..receipt.clone() }), Edit::Delete(receipt)])
}
