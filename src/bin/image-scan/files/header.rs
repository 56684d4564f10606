//! What the readers of all formats share.

use std::fs::File;
use std::io::BufReader;

use anyhow::Result;

/// What a file's header says of its image.
#[derive(Clone, Copy)]
pub struct Header {
    pub cols: u64,
    pub rows: u64,
    pub pixel_bytes: u64,
}

/// Judges a header before any memory is spent on the pixels. It may wait.
pub type Admit<'a> = &'a mut dyn FnMut(Header) -> Result<()>;

pub(super) type Reader = BufReader<File>;

pub(super) fn several_images(what: &str) -> String {
    format!("{what}; save each image as a file of its own")
}
