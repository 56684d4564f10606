//! A bounded, thread-safe cache of things that are slow to build.

use std::borrow::Borrow;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use lru::LruCache;
use parking_lot::Mutex;

use crate::error::Result;

const CAPACITY: NonZeroUsize = NonZeroUsize::new(256).unwrap();

struct MemoSlot<V> {
    value: OnceLock<Arc<V>>,
    building: Mutex<()>,
}

/// Threads that want one key build it once between them; other keys do not wait for it.
/// Failures are not kept.
pub(crate) struct Memo<K, V>(Mutex<LruCache<K, Arc<MemoSlot<V>>>>);

impl<K: Hash + Eq, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(CAPACITY)))
    }
}

impl<K: Hash + Eq, V> Memo<K, V> {
    pub fn get<Q>(&self, key: &Q, build: impl FnOnce() -> Result<V>) -> Result<Arc<V>>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let slot = {
            let mut slots = self.0.lock();
            let empty = || Arc::new(MemoSlot { value: OnceLock::new(), building: Mutex::new(()) });
            let slot = slots.get_or_insert_ref(key, empty);
            if let Some(value) = slot.value.get() {
                return Ok(value.clone());
            }
            slot.clone()
        };
        let _building = slot.building.lock();
        if let Some(value) = slot.value.get() {
            return Ok(value.clone());
        }
        let value = Arc::new(build()?);
        Ok(slot.value.get_or_init(|| value).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_builds_once_and_forgets_the_oldest() {
        let memo = Memo::<usize, usize>::default();
        for key in 0..=CAPACITY.get() {
            assert_eq!(*memo.get(&key, || Ok(key)).unwrap(), key);
            assert_eq!(*memo.get(&key, || Ok(usize::MAX)).unwrap(), key);
        }
        assert_eq!(*memo.get(&0, || Ok(7)).unwrap(), 7);
    }
}
