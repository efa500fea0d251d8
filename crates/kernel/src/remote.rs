//! A built-in kernel whose rows live on other machines.

use widemargin_core::{
    Block, Combination, Control, Kernel, KernelOperator, Precision, Profile, Result, Totals,
};
use widemargin_data::{Matrix, Moments};

use crate::TiledKernel;

/// A round trip costs milliseconds, so each round should move as many multipliers as it can.
const WORKING_SET: usize = 3072;
/// Each partition centres its rows differently, so rows of two can be farther from a centre.
const ERROR_GROWTH: f64 = 2.0;

/// Carries messages to partitions of rows, which are numbered in order across them.
pub trait Cluster: Sync {
    /// The number of rows and of columns.
    fn shape(&self) -> (usize, usize);

    /// Each partition's [`Matrix::moments`], with these weights for all rows.
    fn moments(&self, weights: &[f64]) -> Result<Vec<Moments>>;

    /// Has each partition make a [`TiledKernel::whole`], and returns their profiles.
    fn bind(&self, kernel: &Kernel) -> Result<Vec<Profile>>;

    /// A copy of these rows.
    fn fetch(&self, rows: &[u32]) -> Result<Matrix<'static>>;

    /// Has the targets' partitions do [`TiledKernel::apply_foreign`], and adds that to `totals`.
    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        totals: Totals<'_>,
        precision: Precision,
    ) -> Result<()>;
}

/// The operator over a [`Cluster`]. Blocks are computed here, and sums where their targets are.
pub struct Remote<'a> {
    cluster: &'a dyn Cluster,
    kernel: Kernel,
    profile: Profile,
    rows: Vec<u32>,
}

impl<'a> Remote<'a> {
    /// Binds `kernel`, whose gamma must be a number. The operator's row `i` is `rows[i]`.
    pub fn new(cluster: &'a dyn Cluster, kernel: Kernel, rows: Vec<u32>) -> Result<Self> {
        let worst = cluster.bind(&kernel)?.into_iter().reduce(Profile::worst);
        let mut profile = worst.unwrap_or(Profile::exact(1.0, 1.0));
        profile.single_error *= ERROR_GROWTH;
        profile.double_error *= ERROR_GROWTH;
        profile.working_set = Some(WORKING_SET);
        Ok(Self { cluster, kernel, profile, rows })
    }

    fn numbers(&self, rows: &[u32]) -> Vec<u32> {
        rows.iter().map(|&row| self.rows[row as usize]).collect()
    }
}

impl KernelOperator for Remote<'_> {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn profile(&self) -> Profile {
        self.profile
    }

    fn block(
        &self,
        rows: &[u32],
        columns: &[u32],
        out: Block<'_>,
        stride: usize,
        control: &Control,
    ) -> Result<()> {
        let wanted = [rows, if rows == columns { &[] } else { columns }].concat();
        let tiles = TiledKernel::whole(&self.kernel, self.cluster.fetch(&self.numbers(&wanted))?)?;
        let all = &tiles.rows;
        tiles.block(&all[..rows.len()], &all[all.len() - columns.len()..], out, stride, control)
    }

    fn apply(
        &self,
        sources: Combination<'_>,
        targets: &[u32],
        totals: Totals<'_>,
        precision: Precision,
        _: &Control,
    ) -> Result<()> {
        let sources = Combination { rows: &self.numbers(sources.rows), ..sources };
        self.cluster.apply(sources, &self.numbers(targets), totals, precision)
    }
}
