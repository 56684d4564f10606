//! Buffers and images on the device, borrowed from whatever keeps them alive.

use std::marker::PhantomData;

use opencl3::memory::{Buffer, ClMem};
use opencl3::types::cl_mem;

use super::layout::{Layout, Shape};
use crate::context::{Mem, mem_info};
use crate::error::Result;
use crate::pixel::PixelType;

/// A memory object that is live for `'a`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct MemRef<'a>(cl_mem, PhantomData<&'a Mem>);

impl MemRef<'_> {
    /// # Safety
    /// `mem` is a live memory object for as long as the result can be used.
    pub unsafe fn from_raw(mem: cl_mem) -> Self {
        Self(mem, PhantomData)
    }

    pub fn get(self) -> cl_mem {
        self.0
    }

    /// The size of the whole object.
    pub fn bytes(self) -> Result<usize> {
        Ok(mem_info(self.0, cl3::memory::CL_MEM_SIZE)?.to_size())
    }
}

impl<'a> From<&'a Mem> for MemRef<'a> {
    fn from(mem: &'a Mem) -> Self {
        Self(mem.get(), PhantomData)
    }
}

impl<'a, T> From<&'a Buffer<T>> for MemRef<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self(buffer.get(), PhantomData)
    }
}

impl From<MemRef<'_>> for cl_mem {
    fn from(mem: MemRef<'_>) -> Self {
        mem.0
    }
}

/// An image on the device. One that a job gives cannot outlast that job.
#[derive(Debug, Clone, Copy)]
pub(crate) struct View<'a> {
    pub mem: MemRef<'a>,
    pub layout: Layout,
    /// The bytes by which the buffer starts past a boundary fit for any vector. Only a caller's
    /// host memory has any.
    pub skew: usize,
}

impl<'a> View<'a> {
    /// In a buffer that the driver has aligned.
    pub fn new(mem: impl Into<MemRef<'a>>, layout: Layout) -> Self {
        Self { mem: mem.into(), layout, skew: 0 }
    }

    pub fn shape(&self) -> Shape {
        self.layout.shape
    }

    /// The same bytes as one row, if there are no gaps between them.
    pub fn as_one_row(&self) -> Option<Self> {
        let Shape { rows, cols, pixel, .. } = self.shape();
        let layout =
            Layout { offset: self.layout.offset, ..Shape::new(1, rows * cols, pixel).packed() };
        self.layout.is_continuous().then_some(Self { layout, ..*self })
    }

    /// The same bytes with each channel as a pixel.
    pub fn as_one_channel(&self) -> Self {
        self.cut_into(PixelType { channels: 1, ..self.shape().pixel })
    }

    /// The same bytes with each as a pixel.
    pub fn as_bytes(&self) -> Self {
        self.cut_into(PixelType::BYTE)
    }

    fn cut_into(&self, pixel: PixelType) -> Self {
        let shape = Shape::new(self.shape().rows, self.shape().row_bytes() / pixel.size(), pixel);
        Self { layout: Layout { shape, ..self.layout }, ..*self }
    }

    pub fn overlaps(&self, other: &View<'_>) -> bool {
        self.mem == other.mem && self.layout.overlaps(&other.layout)
    }
}
