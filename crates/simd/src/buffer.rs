//! Zeroed, aligned storage.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::Real;

const CACHE_LINE: usize = 64;
/// From this size on, a buffer asks for huge pages, which make the first touch far cheaper.
const MAPPED_BYTES: usize = 4 << 20;

/// A zeroed slice that starts on a cache line. A large one takes memory only once it is touched.
#[derive(Debug)]
pub struct Buffer<T>(Storage<T>);

#[derive(Debug)]
enum Storage<T> {
    Heap { values: Vec<T>, start: usize, len: usize },
    Mapped(MmapMut),
}

impl<T: Pod> Buffer<T> {
    /// A buffer of `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        let bytes = len * size_of::<T>();
        if bytes >= MAPPED_BYTES
            && let Ok(map) = MmapMut::map_anon(bytes)
        {
            // Only advice: the buffer works the same without huge pages.
            #[cfg(target_os = "linux")]
            let _ = map.advise(memmap2::Advice::HugePage);
            return Self(Storage::Mapped(map));
        }
        let values = vec![T::zeroed(); len + CACHE_LINE / size_of::<T>()];
        let start = values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        Self(Storage::Heap { values, start, len })
    }

    /// The first `len` items, after growing if needed. Their values are unspecified.
    pub fn scratch(&mut self, len: usize) -> &mut [T] {
        if self.len() < len {
            *self = Self::zeroed(len);
        }
        &mut self[..len]
    }
}

impl<T: Pod> Default for Buffer<T> {
    fn default() -> Self {
        Self(Storage::Heap { values: Vec::new(), start: 0, len: 0 })
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Storage::Heap { values, start, len } => &values[*start..][..*len],
            Storage::Mapped(map) => bytemuck::cast_slice(map),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Storage::Heap { values, start, len } => &mut values[*start..][..*len],
            Storage::Mapped(map) => bytemuck::cast_slice_mut(map),
        }
    }
}

/// `values` as `T`, padded with zeros to whole cache lines.
pub fn padded<T: Real>(values: impl IntoIterator<Item = f64>) -> Vec<T> {
    let mut padded: Vec<T> = values.into_iter().map(T::round_from).collect();
    padded.resize(padded.len().next_multiple_of(T::LINE), T::ZERO);
    padded
}
