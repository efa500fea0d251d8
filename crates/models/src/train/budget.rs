//! Sharing one call's memory budget among fits that run at once.

use crate::{Method, Params};

/// What fits at once may take beyond the budget, so that small ones never wait for each other.
const ALLOWANCE: usize = 24 << 20;
/// A fit's own copies of a stored value: prepared in f64, and for the tiles in f32 and in f64.
const VALUE_BYTES: usize = 20;
/// Its plan, problem and solver, for each row.
const ROW_BYTES: usize = 250;
/// A kernel over shorter rows than this is too cheap to be cached.
const CACHED_LENGTH: usize = 28;

/// How many fits may run at once, each with its own kernel, and the cache that each gets.
///
/// Neither depends on the number of threads, so no result does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The fits at once.
    pub at_once: usize,
    /// The cache of each.
    pub cache_bytes: usize,
}

impl Budget {
    /// `params` with the cache of one fit.
    pub fn apply(&self, params: &Params) -> Params {
        let mut params = params.clone();
        params.solver.cache_mb = Some(self.cache_bytes as f64 / 1e6);
        params
    }

    /// For `fits` fits, each on `rows` rows with `stored` values in all.
    ///
    /// Several run at once only if the budget holds their copies of the data and all that they
    /// could cache, since a fit that has to evict loses more than it gains.
    pub fn share(params: &Params, fits: usize, rows: usize, stored: usize) -> Self {
        let whole = params.solver.cache_bytes().unwrap_or_else(default_bytes);
        let own = stored * VALUE_BYTES + rows * ROW_BYTES;
        let cached = params.method == Method::Exact
            && !params.is_precomputed()
            && stored >= CACHED_LENGTH * rows;
        let cache = if cached { rows.saturating_mul(rows * size_of::<f32>()) } else { 0 };
        let all = whole.saturating_add(ALLOWANCE);
        let at_once = (all / own.saturating_add(cache).max(1)).clamp(1, fits.max(1));
        let share = if at_once == 1 { whole } else { all / at_once - own };
        Self { at_once, cache_bytes: share.min(whole) }
    }
}

fn default_bytes() -> usize {
    #[cfg(feature = "kernel")]
    return widemargin_kernel::default_cache_bytes();
    // Nothing here knows the machine's memory.
    #[cfg(not(feature = "kernel"))]
    return 256 << 20;
}
