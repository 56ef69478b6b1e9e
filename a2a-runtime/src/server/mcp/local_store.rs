//! Where a server on stdio keeps its tasks. Its client starts it in any folder, and may start several copies.

use crate::agent::BoxError;
use crate::store::{InUse, SqliteStore};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::time::Instant;

const MOST_COPIES: u32 = 100;
/// A client that restarts the server, or first starts it just to ask for its version, may not wait for the old copy to end.
const TIME_TO_END: Duration = Duration::from_secs(2);

pub async fn open(path: &str) -> Result<SqliteStore, BoxError> {
    open_first_free(&place(path)?).await
}

/// A relative path is under the user's folder for data.
fn place(path: &str) -> Result<PathBuf, BoxError> {
    if Path::new(path).is_absolute() {
        return Ok(path.into());
    }
    let data = dirs::data_local_dir().ok_or("the user has no home folder, so set A2A_STORE to an absolute path")?;
    Ok(data.join("a2a").join(path.strip_prefix(".a2a/").unwrap_or(path)))
}

/// Opens this store or, if another copy has it, the first free one of `name.2.db`, `name.3.db` and so on.
async fn open_first_free(path: &Path) -> Result<SqliteStore, BoxError> {
    let is_in_use = |opened: &Result<_, BoxError>| opened.as_ref().is_err_and(|error| error.is::<InUse>());
    let (mut opened, end) = (SqliteStore::open(path), Instant::now() + TIME_TO_END);
    while is_in_use(&opened) && Instant::now() < end {
        tokio::time::sleep(Duration::from_millis(50)).await;
        opened = SqliteStore::open(path);
    }
    for number in 2..=MOST_COPIES {
        if !is_in_use(&opened) {
            break;
        }
        let extension = path.extension().map(|own| format!(".{}", own.display())).unwrap_or_default();
        let numbered = path.with_extension(format!("{number}{extension}"));
        opened = SqliteStore::open(&numbered);
        if opened.is_ok() {
            tracing::warn!("another copy is using {}, so this one uses {}", path.display(), numbered.display());
        }
    }
    opened
}
