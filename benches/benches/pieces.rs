//! The tiles, the inner solver, and prediction of one row. Run with `cargo bench`.
#![allow(missing_docs)]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use widemargin::{Features, Svc};
use widemargin_core::{Combination, Control, Kernel, KernelOperator, Precision, Totals};
use widemargin_format::ExportFormat;
use widemargin_kernel::TiledKernel;
use widemargin_smo::{Problem, Settings, solve};

fn random_rows(rows: usize, columns: usize, density: f64) -> Vec<Vec<f64>> {
    let mut random = fastrand::Rng::with_seed(0);
    let mut value = || if random.f64() < density { random.f64() } else { 0.0 };
    (0..rows).map(|_| (0..columns).map(|_| value()).collect()).collect()
}

fn signs(rows: &[Vec<f64>]) -> Vec<f64> {
    rows.iter().map(|row| (6.0 * (row[0] + row[1] * row[2])).sin().signum()).collect()
}

/// Kernel values a second, on one thread.
fn tiles(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("tile");
    let all = (0..4096).collect::<Vec<u32>>();
    let control = Control::default();
    group.throughput(Throughput::Elements(512 * 4096));
    for (columns, density) in [(8, 1.0), (22, 1.0), (123, 0.11), (256, 1.0), (784, 1.0)] {
        let rows = random_rows(all.len(), columns, density);
        let kernel = TiledKernel::whole(&Kernel::rbf(0.05), rows.matrix().unwrap()).unwrap();
        let sources = Combination { rows: &all[..512], weights: &[1.0; 512] };
        let mut out = vec![0.0; all.len()];
        let mut errors = out.clone();
        for precision in [Precision::Single, Precision::Double] {
            let mut apply = || {
                let totals = Totals::bounded(&mut out, &mut errors);
                kernel.apply(sources, &all, totals, precision, &control)
            };
            let name = format!("{columns} columns, density {density}, {precision:?}");
            group.bench_function(name, |bencher| bencher.iter(&mut apply));
        }
    }
}

/// A problem that fits one working set, so that nearly all its time is two-variable steps.
fn inner_solver(criterion: &mut Criterion) {
    let rows = random_rows(1000, 8, 1.0);
    let control = Control::default();
    let kernel = TiledKernel::whole(&Kernel::rbf(2.0), rows.matrix().unwrap()).unwrap();
    let linear = signs(&rows[..448]);
    let (lower, upper) =
        linear.iter().map(|sign| (30.0 * sign.min(0.0), 30.0 * sign.max(0.0))).unzip();
    let rows = (0..448).collect();
    let start = vec![0.0; 448];
    let problem = Problem { rows, linear, lower, upper, start, ..Problem::default() };
    let run = || solve(&kernel, &problem, None, &Settings::default(), &control).unwrap();
    let mut group = criterion.benchmark_group("inner solver");
    group
        .throughput(Throughput::Elements(run().report.iterations))
        .bench_function("448 variables", |bencher| bencher.iter(run));
}

/// Our one-row path beside the ffsvm crate's, on the same models.
fn one_row(criterion: &mut Criterion) {
    use ffsvm::Predict;
    let mut group = criterion.benchmark_group("one row");
    for (count, columns, classes) in
        [(200, 8, 2.0), (4000, 22, 2.0), (3000, 16, 10.0), (2000, 256, 2.0)]
    {
        let rows = random_rows(count, columns, 1.0);
        let labels: Vec<i32> =
            rows.iter().map(|row| ((row[0] + row[1] * row[2]).fract() * classes) as i32).collect();
        let model = Svc::new().fit(&rows, &labels).unwrap();
        let text = String::from_utf8(model.export(ExportFormat::Libsvm).unwrap().bytes).unwrap();
        // ffsvm's dense models number their features from 0.
        let text = (1..=columns).fold(text, |text, index| {
            text.replace(&format!(" {index}:"), &format!(" {}:", index - 1))
        });
        let peer = ffsvm::DenseSVM::try_from(text.as_str()).unwrap();
        let row = rows[0].iter().map(|&value| value as f32).collect::<Vec<_>>();
        let mut ours = model.row_predictor().unwrap();
        let mut theirs = ffsvm::FeatureVector::from(&peer);
        let vectors = model.pipeline().model.support_size();
        let name = format!("{vectors} vectors, {columns} columns, {classes} classes");
        group.bench_function(format!("{name}: widemargin"), |bencher| {
            bencher.iter(|| ours.predict(&row))
        });
        group.bench_function(format!("{name}: ffsvm"), |bencher| {
            bencher.iter(|| {
                theirs.features()[..columns].copy_from_slice(&row);
                peer.predict_value(&mut theirs)
            });
        });
    }
}

criterion_group!(pieces, tiles, inner_solver, one_row);
criterion_main!(pieces);
