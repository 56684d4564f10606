//! The program cache on disk. It is disposable: whatever fails here costs a compile.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::RwLock;

/// Past this, the oldest entries are removed.
const MAX_FOLDER_BYTES: u64 = 256 << 20;
/// An entry counts as at least this much. Each new one lists the folder, so they must stay few.
const LEAST_ENTRY_BYTES: u64 = 64 << 10;
const EXTENSION: &str = "cvcl";

/// The caller's choice, if there was one.
static FOLDER: RwLock<Option<Option<PathBuf>>> = RwLock::new(None);

/// Moves the cache of compiled programs for this process or, with `None`, turns it off.
///
/// Without this call it is the folder named by `CVCL_CACHE_DIR` (`off` for none), or else `cvcl`
/// in the user's cache folder. Entries are code, so let no other user write there.
pub fn set_cache_folder(folder: Option<&Path>) {
    *FOLDER.write() = Some(folder.map(PathBuf::from));
}

fn path(key: &blake3::Hash) -> Option<PathBuf> {
    let folder =
        FOLDER.read().clone().unwrap_or_else(|| match std::env::var_os("CVCL_CACHE_DIR") {
            Some(folder) if folder == "off" => None,
            Some(folder) if !folder.is_empty() => Some(folder.into()),
            _ => Some(dirs::cache_dir()?.join("cvcl")),
        })?;
    Some(folder.join(format!("{key}.{EXTENSION}")))
}

/// Ties an entry to its key as well as to its bytes. A damaged binary can crash a driver.
fn checksum(key: &blake3::Hash, entry: &[u8]) -> blake3::Hash {
    blake3::keyed_hash(key.as_bytes(), entry)
}

pub(super) fn load(key: &blake3::Hash) -> Option<Vec<u8>> {
    read(&path(key)?, key)
}

fn read(path: &Path, key: &blake3::Hash) -> Option<Vec<u8>> {
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_FOLDER_BYTES)?;
    let mut entry = fs::read(path).ok()?;
    let stored = entry.split_off(entry.len().checked_sub(blake3::OUT_LEN)?);
    if checksum(key, &entry) != *stored {
        log::warn!("{} is damaged; compiling again", path.display());
        return None;
    }
    Some(entry)
}

/// `entry` is slow on some drivers, so it is called only when there is a place for the result.
pub(super) fn store(key: &blake3::Hash, entry: impl FnOnce() -> Option<Vec<u8>>) {
    let Some(path) = path(key) else { return };
    let write = || {
        let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
        fs::create_dir_all(folder)?;
        // Renamed into place, so that another process reads all of it or none.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        let entry = entry().ok_or(io::ErrorKind::Unsupported)?;
        file.write_all(&entry)?;
        file.write_all(checksum(key, &entry).as_bytes())?;
        file.persist(&path)?;
        trim(folder, MAX_FOLDER_BYTES)
    };
    if let Err(cause) = write() {
        log::info!("{} was not cached: {cause}", path.display());
    }
}

fn trim(folder: &Path, limit: u64) -> io::Result<()> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let path = entry.ok()?.path();
        let is_ours =
            path.extension()? == EXTENSION && path.file_stem()?.len() == 2 * blake3::OUT_LEN;
        let file = fs::metadata(&path).ok().filter(|_| is_ours)?;
        Some((file.modified().ok()?, file.len(), path))
    };
    let mut entries: Vec<_> = fs::read_dir(folder)?.filter_map(describe).collect();
    entries.sort();
    let mut total = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        total += bytes.max(LEAST_ENTRY_BYTES);
        if total > limit {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Seek;
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn trimming_removes_our_oldest_entries_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let names = [0u8, 1, 2].map(|n| format!("{}.{EXTENSION}", blake3::hash(&[n])));
        let all = ["notes.cvcl"].into_iter().chain(names.iter().map(String::as_str));
        for (name, age) in all.zip(0..) {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(100).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age)).unwrap();
        }
        trim(folder.path(), 2 * LEAST_ENTRY_BYTES).unwrap();
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [false, true, true]);
        assert!(folder.path().join("notes.cvcl").exists());
    }

    #[test]
    fn fuzzed_entries_are_read_only_if_nothing_changed() {
        let (mut file, key) = (tempfile::NamedTempFile::new().unwrap(), blake3::hash(b"key"));
        let whole =
            [b"facts and a binary", &checksum(&key, b"facts and a binary").as_bytes()[..]].concat();
        crate::fuzz::fuzz_bytes(&[&whole], |stored| {
            file.rewind().and_then(|()| file.write_all(stored)).unwrap();
            file.as_file().set_len(stored.len() as u64).unwrap();
            let entry = read(file.path(), &key);
            assert_eq!(entry.as_deref(), (stored == whole).then_some(&b"facts and a binary"[..]));
            entry.is_some()
        });
    }
}
