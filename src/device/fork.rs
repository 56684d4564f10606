//! Keeps a child of `fork` away from the drivers that its parent has started.
//!
//! The child has their queues and locks but not their threads, so any call may wait for ever.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn is_child() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

/// Comes before any lock, which a thread of the parent may have held.
#[inline]
pub(crate) fn refuse_child() -> Result<()> {
    if is_child() { Err(Error::Forked) } else { Ok(()) }
}

/// Comes before anything that may start a driver. A child of an earlier `fork` is free to.
pub(crate) fn before_driver_use() -> Result<()> {
    refuse_child()?;
    #[cfg(unix)]
    {
        type Handler = Option<extern "C" fn()>;
        unsafe extern "C" {
            safe fn pthread_atfork(before: Handler, parent: Handler, child: Handler) -> i32;
        }
        extern "C" fn mark_child() {
            IS_CHILD.store(true, Ordering::Relaxed);
        }
        // Not a `Once`, which a child could inherit half done. A second handler does no harm.
        static IS_WATCHED: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHED.load(Ordering::Acquire) && pthread_atfork(None, None, Some(mark_child)) == 0
        {
            IS_WATCHED.store(true, Ordering::Release);
        }
    }
    Ok(())
}

/// A value whose destructor calls a driver. A child forgets it instead.
#[derive(Debug)]
pub(crate) struct ParentOnly<T>(ManuallyDrop<T>);

impl<T> From<T> for ParentOnly<T> {
    fn from(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for ParentOnly<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for ParentOnly<T> {
    fn drop(&mut self) {
        if !is_child() {
            // SAFETY: this is the value's only drop, and nothing uses it afterwards.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}
