//! OpenCV's record of an image's pixels, its `UMatData`: who owns them, and who else has them.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::LazyLock;

use opencv::core::{Mat, UMat, UMatData, UMatData_MemoryFlag};
use opencv::prelude::*;
use opencv::traits::Boxed;

use super::image::Image;
use super::pinned_ranges::is_pinned;

/// What `convertFromBuffer` puts in `allocatorFlags_`.
const EXTERNAL_BUFFER: i32 = 1 << 3;

/// Which word of a `Mat` and of a `UMat` points to the record. The `opencv` crate's `u` cannot
/// serve: it crashes if there is none, and else gives a copy whose end does harm.
static WORDS: LazyLock<Option<[usize; 2]>> = LazyLock::new(|| {
    let (mark, mut mat, mut umat) = (new_record().ok()?, Mat::default(), UMat::new_def());
    // SAFETY: the wrapper of null is only passed to `set_u`, which stores it.
    let none = ManuallyDrop::new(unsafe { UMatData::from_raw(std::ptr::null_mut()) });
    mat.set_u(&mark);
    umat.set_u(&mark);
    let words = [mat.as_raw(), umat.as_raw()].map(|header| {
        // SAFETY: the header holds the mark, so the search ends inside it.
        (0..).take_while(|&n| unsafe { word(header, n) }.cast_const() != mark.as_raw()).count()
    });
    mat.set_u(&*none);
    umat.set_u(&*none);
    Some(words)
});

/// # Safety
/// `header` is a live object of more than `index` words.
unsafe fn word(header: *const c_void, index: usize) -> *mut c_void {
    // SAFETY: the word lies inside the live header, which is aligned for pointers.
    unsafe { header.cast::<*mut c_void>().add(index).read_volatile() }
}

/// A record that no header uses, and whose pixels are gone. It has no constructor here.
pub(super) fn new_record() -> opencv::Result<UMatData> {
    Ok(Mat::from_slice_2d(&[[0u8]])?.u())
}

/// `flags` gives an enum, which cannot hold two of them.
fn has_flag(record: &UMatData, flag: UMatData_MemoryFlag) -> bool {
    let mut flags = 0i32;
    // SAFETY: the record is live, and the enum is an `i32`.
    unsafe { opencv::sys::cv_UMatData_propFlags_const(record.as_raw(), (&raw mut flags).cast()) };
    flags & flag as i32 != 0
}

impl Image<'_> {
    /// A `Mat` over foreign memory has no record, nor has an empty image.
    fn ask_record<T>(self, question: impl FnOnce(&mut UMatData) -> T) -> Option<T> {
        let [in_mat, in_umat] = (*WORDS)?;
        // SAFETY: every header has its record at that word and keeps it alive, and the wrapper
        // is never dropped.
        let mut record = unsafe {
            let record = match self {
                Self::Host(mat) => word(mat.as_raw(), in_mat),
                Self::Device(umat) => word(umat.as_raw(), in_umat),
            };
            (!record.is_null()).then(|| ManuallyDrop::new(UMatData::from_raw(record)))?
        };
        Some(question(&mut record))
    }

    /// Whether the header shows pixels that something else owns, which is where its user will
    /// look for a result.
    pub(super) fn is_view(self) -> bool {
        let is_foreign = |record: &mut UMatData| match self {
            // From `get_mat`. A `Mat` that owns its pixels outnumbers its `get_umat` results.
            Self::Host(mat) => {
                !record.handle().is_null()
                    || record.urefcount() >= record.refcount()
                    || is_pinned(mat.data())
            }
            // From `get_umat`, or a wrapped buffer.
            Self::Device(_) => {
                has_flag(record, UMatData_MemoryFlag::USER_ALLOCATED)
                    || record.allocator_flags_() & EXTERNAL_BUFFER != 0
            }
        };
        !self.is_empty() && (self.is_region() || self.ask_record(is_foreign).unwrap_or(true))
    }

    /// Whether another header has the same pixels.
    pub(super) fn is_shared(self) -> bool {
        self.ask_record(|record| record.refcount() + record.urefcount() > 1).unwrap_or(true)
    }

    /// The size of a `UMat`'s whole buffer, if a `get_mat` result of it is alive.
    pub(super) fn mapped_bytes(self) -> Option<usize> {
        let Self::Device(_) = self else { return None };
        self.ask_record(|record| (record.refcount() > 0).then(|| record.size()))?
    }
}
