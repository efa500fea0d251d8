//! A model comes back from its file whole, and a damaged file is noticed.

use widemargin_core::Control;
use widemargin_data::{ColumnIndex, Matrix};
use widemargin_format::{ExportFormat, Ranges, Unexportable, export, from_bytes, to_bytes};
use widemargin_models::train::{Context, Data, Target, fit};
use widemargin_models::{Algorithm, Gate, Params, Svm, Weights};
use widemargin_prep::{Affine, Pca, Preparation};
use widemargin_referee::{Blobs, assert_close, assert_error};

fn fitted(params: &Params, classes: u32) -> (Preparation, Svm) {
    let blobs = Blobs::new(1, 24, 2, classes, 1.0);
    let labels = blobs.labels();
    let target = if params.formulation.is_classifier() {
        Target::Classes(&labels)
    } else {
        Target::Values(&blobs.values)
    };
    let data = Data { features: &blobs.matrix(false), target, weights: None };
    let model = fit(data, params, Context::new(&Control::default())).unwrap();
    (Preparation { columns: 2, ..Preparation::default() }, model)
}

fn scores(model: &Svm) -> Vec<f64> {
    model.predictor(&Control::default()).scores(&Blobs::new(2, 9, 2, 2, 1.0).matrix(false)).unwrap()
}

/// A model's own file, and that of the original which can hold it.
fn files(algorithm: Algorithm, classes: u32) -> (Svm, [Vec<u8>; 2]) {
    let (preparation, model) = fitted(&Params::new(algorithm), classes);
    let format = if algorithm.is_linear() { ExportFormat::Liblinear } else { ExportFormat::Libsvm };
    let both = [
        to_bytes(&preparation, &model).unwrap(),
        export(&preparation, &model, format, None).unwrap().bytes,
    ];
    (model, both)
}

/// The same file with some bytes of its payload replaced, and a checksum to match.
fn edited(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes[at..][..new.len()].copy_from_slice(new);
    resealed(bytes)
}

fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = crc32fast::hash(&bytes[24..]);
    bytes[20..24].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

#[test]
fn every_model_comes_back_with_its_scores_and_its_record() {
    for ((_, algorithm), classes) in
        Algorithm::NAMES.into_iter().flat_map(|name| [(name, 2), (name, 3)])
    {
        let (model, [ours, theirs]) = files(algorithm, classes);
        let (preparation, loaded) = from_bytes(&ours, "ours").unwrap();
        assert_eq!(scores(&loaded), scores(&model));
        assert_eq!(
            (loaded.params().entries(), loaded.reports()),
            (model.params().entries(), model.reports())
        );
        assert_eq!(to_bytes(&preparation, &loaded).unwrap(), ours);
        assert_close(&scores(&from_bytes(&theirs, "theirs").unwrap().1), &scores(&model), 1e-3);
    }
}

#[test]
fn a_key_that_this_version_does_not_know_is_passed_over() {
    let (preparation, model) = fitted(&Params::new(Algorithm::Svc).with("seed", 9.0).unwrap(), 2);
    let (_, loaded) =
        from_bytes(&edited(&to_bytes(&preparation, &model).unwrap(), b"seed", b"next"), "later")
            .unwrap();
    assert_eq!((loaded.params().solver.seed, scores(&loaded)), (0, scores(&model)));
}

#[test]
fn a_file_cut_anywhere_says_so() {
    for bytes in [files(Algorithm::Svc, 2).1, files(Algorithm::LinearSvc, 2).1].concat() {
        (0..bytes.len())
            .for_each(|length| assert_error(from_bytes(&bytes[..length], "cut"), "cut short"));
    }
}

#[test]
fn any_changed_byte_of_our_file_is_noticed() {
    let (_, [bytes, _]) = files(Algorithm::Svc, 2);
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        assert!(from_bytes(&damaged, "damaged").is_err(), "byte {at}");
    }
}

#[test]
fn a_changed_file_with_a_matching_checksum_is_refused_or_usable() {
    let control = Control::default();
    let rows = Blobs::new(2, 9, 2, 2, 1.0).matrix(true);
    for (algorithm, classes) in
        [(Algorithm::Svc, 3), (Algorithm::Svr, 2), (Algorithm::LinearSvc, 2)]
    {
        let params = Params { probability: true, ..Params::new(algorithm) };
        let (preparation, model) = fitted(&params, classes);
        let bytes = to_bytes(&preparation, &model).unwrap();
        for (at, byte) in (24..bytes.len()).flat_map(|at| [0, 1, 2, 0x7f, 0xff].map(|to| (at, to)))
        {
            let mut changed = bytes.clone();
            changed[at] = byte;
            let Ok((preparation, model)) = from_bytes(&resealed(changed), "changed") else {
                continue;
            };
            let predictor = model.predictor(&control);
            _ = (predictor.predict(&rows), predictor.probabilities(&rows));
            for (_, format) in ExportFormat::NAMES {
                _ = export(&preparation, &model, format, None);
            }
        }
    }
}

#[test]
fn parts_that_would_fail_in_prediction_are_refused() {
    let reopen =
        |steps: &Preparation, model: &Svm| from_bytes(&to_bytes(steps, model).unwrap(), "file");
    let (plain, model) = fitted(&Params::new(Algorithm::Svc), 2);
    let target = Some(Affine { shift: 9.0, factor: 1.0 });
    assert_error(reopen(&Preparation { target, ..plain.clone() }, &model), "preparation");

    let pca = Some(Pca {
        columns: ColumnIndex::default(),
        loadings: Vec::new(),
        offsets: vec![0.0; 2],
        explained: vec![0.0; 2],
    });
    assert_error(reopen(&Preparation { pca, columns: usize::MAX, ..plain }, &model), "preparation");

    let one_class = "svm_type c_svc\nkernel_type precomputed\nnr_class 1\nrho\nlabel 1\n";
    let served = format!("{one_class}total_sv 1\nnr_sv 1\nSV\n0:1\n");
    assert_error(from_bytes(served.as_bytes(), "file"), "only 0 support vectors");

    let bare = format!("{one_class}total_sv 0\nnr_sv 0\nSV\n");
    let (steps, model) = from_bytes(bare.as_bytes(), "file").unwrap();
    let weights = Weights { columns: None, vectors: vec![Vec::new()] };
    let gate = Gate { weights, intercepts: vec![1.0], thresholds: vec![0.0] };
    assert_error(model.with_gate(gate).and_then(|model| reopen(&steps, &model)), "first stage");
}

#[test]
fn counts_that_a_foreign_model_cannot_back_allocate_nothing() {
    let libsvm = |classes: u32, total: u32, sizes: &str| {
        let counts = format!("nr_class {classes}\ntotal_sv {total}\nnr_sv {sizes}\n");
        format!("svm_type c_svc\nkernel_type linear\n{counts}rho 0\nlabel 1 2\nSV\n1 1:1\n")
    };
    let files = [
        libsvm(2_000_000_000, 1, "1 0"),
        libsvm(2, 2_000_000_000, "1 0"),
        libsvm(2, 1, "2000000000 5"),
        "solver_type L2R_LR\nnr_class 2\nlabel 1 2\nnr_feature 2000000000\nbias -1\nw\n1\n".into(),
    ];
    let memory = allocation_counter::measure(|| {
        assert!(files.iter().all(|file| from_bytes(file.as_bytes(), "file").is_err()))
    });
    assert!(memory.bytes_max < 100_000);
}

#[test]
fn an_export_names_the_part_that_it_would_lose() {
    let (preparation, model) = fitted(&Params::new(Algorithm::Svc), 2);
    let error = export(&preparation, &model, ExportFormat::Liblinear, None).unwrap_err();
    assert!(matches!(error.cause(), Some(Unexportable::KernelModel)));
}

#[test]
fn ranges_scale_as_svm_scale_does_and_come_back_from_their_text() {
    let rows = Matrix::dense(vec![2.0, 5.0, 6.0, 5.0], 2, 2).unwrap();
    let ranges = Ranges::measure(&rows, &[0.0, 10.0], (-1.0, 1.0), Some((0.0, 1.0)));
    assert_eq!(
        [ranges.scale(0, 3.0), ranges.scale(1, 5.0), ranges.scale_target(4.0)],
        [-0.5, 0.0, 0.4]
    );
    assert_eq!(ranges.to_string(), "y\n0 1\n0 10\nx\n-1 1\n0 2 6\n");
    assert_eq!(Ranges::parse(&ranges.to_string(), "ranges").unwrap(), ranges);
}
