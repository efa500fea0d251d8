//! The ways in which a model computes its scores.

use widemargin_core::KernelKind;
use widemargin_data::ColumnIndex;

use crate::{Support, Weights};

/// A linear kernel's outputs become weight vectors unless those would pass this many values, and
/// outgrow the support vectors too.
const MOST_WEIGHTS: usize = 1 << 24;

/// What a model's scores are, before its intercepts are added.
#[derive(Clone, Debug)]
pub enum Decision {
    /// Dot products.
    Linear {
        /// A vector for each output.
        weights: Weights,
        /// The support vectors that sum to them, for the linear kernel.
        support: Option<Support>,
    },
    /// Weighted sums of kernel values.
    Kernel(Support),
    /// The same, where a row holds its kernel values against the training rows.
    Precomputed(Support),
}

impl From<Support> for Decision {
    /// The cheapest decision that these vectors allow.
    fn from(support: Support) -> Self {
        Self::centred(support, &[])
    }
}

impl Decision {
    /// Like `from`, for a fit on rows less these `offsets`, which only the linear kernel can have.
    pub(crate) fn centred(support: Support, offsets: &[(u32, f64)]) -> Self {
        match support.kernel().kind {
            KernelKind::Precomputed => Self::Precomputed(support),
            KernelKind::Linear if let Some(weights) = summed(&support, offsets) => {
                Self::Linear { weights, support: Some(support) }
            }
            _ => Self::Kernel(support),
        }
    }

    /// The weights, if it is linear.
    pub fn weights(&self) -> Option<&Weights> {
        if let Self::Linear { weights, .. } = self { Some(weights) } else { None }
    }

    /// The support vectors, if it has any.
    pub fn support(&self) -> Option<&Support> {
        match self {
            Self::Linear { support, .. } => support.as_ref(),
            Self::Kernel(support) | Self::Precomputed(support) => Some(support),
        }
    }
}

/// The vectors less `offsets`, times their coefficients. `None` if that would take too much memory.
fn summed(support: &Support, offsets: &[(u32, f64)]) -> Option<Weights> {
    let vectors = support.vectors();
    let coefficients = support.coefficients();
    let columns = vectors.pattern().filter(|_| vectors.is_oversized()).map(|pattern| {
        let centred = offsets.iter().map(|&(column, _)| column);
        ColumnIndex::new(pattern.indices.iter().copied().chain(centred).collect())
    });
    let width = columns.as_ref().map_or(vectors.columns(), |kept| kept.columns().len());
    if offsets.is_empty() && width * coefficients.columns() > MOST_WEIGHTS.max(vectors.stored()) {
        return None;
    }
    let mut weights = Weights { columns, vectors: vec![vec![0.0; width]; coefficients.columns()] };
    let mut entries = Vec::new();
    for vector in 0..support.count() {
        vectors.centred_entries(vector, offsets, &mut entries);
        for (column, _) in &mut entries {
            *column = weights.position(*column as usize).unwrap_or(0) as u32;
        }
        coefficients.for_each(vector, |output, coefficient| {
            let sums = &mut weights.vectors[output];
            entries.iter().for_each(|&(at, value)| sums[at as usize] += coefficient * value);
        });
    }
    Some(weights)
}
