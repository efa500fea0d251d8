//! Arrays of numbers, stored as their little-endian bytes.

use std::borrow::Cow;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Array<'a, T>(
    #[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>,
    PhantomData<T>,
);

/// A copy of `values` as an array.
pub(super) fn array<'a, T: Copy>(values: &[T]) -> Array<'a, T>
where
    Array<'a, T>: FromIterator<T>,
{
    values.iter().copied().collect()
}

macro_rules! arrays {
    ($($number:ty),*) => {$(
        impl FromIterator<$number> for Array<'_, $number> {
            fn from_iter<I: IntoIterator<Item = $number>>(values: I) -> Self {
                let bytes: Vec<_> = values.into_iter().map(<$number>::to_le_bytes).collect();
                Self(Cow::Owned(bytes.into_flattened()), PhantomData)
            }
        }

        impl Array<'_, $number> {
            pub fn values(&self) -> Vec<$number> {
                self.0.as_chunks().0.iter().map(|&bytes| <$number>::from_le_bytes(bytes)).collect()
            }
        }
    )*};
}

arrays!(f32, f64, u32, u64, i64);
