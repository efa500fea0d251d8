//! Fits a classifier to points inside and outside a circle, saves it, and loads it again.

use widemargin::{Kernel, Model, Svc};

fn main() -> widemargin::Result<()> {
    let x: Vec<[f64; 2]> =
        (0..400).map(|at| [at / 20, at % 20].map(|step| f64::from(step) / 10.0 - 1.0)).collect();
    let y: Vec<&str> =
        x.iter().map(|[a, b]| if a.hypot(*b) < 0.65 { "inside" } else { "outside" }).collect();

    let model = Svc::new().c(10.0).kernel(Kernel::rbf(0.5)).fit(&x, &y)?;
    let path = std::env::temp_dir().join(format!("circle-{}.wm", std::process::id()));
    model.save(&path)?;

    let labels = Model::<String>::load(&path)?.predict(&[[0.1, 0.2], [0.9, -0.9]])?;
    std::fs::remove_file(&path).map_err(|cause| widemargin::Error::io(path.display(), cause))?;
    assert_eq!(labels, ["inside", "outside"]);
    println!("{labels:?}: {}", model.report().status);
    Ok(())
}
