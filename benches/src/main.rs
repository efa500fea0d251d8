//! temp
mod job;
use std::time::Instant;
use widemargin_core::*;
use widemargin_data::*;
use widemargin_models::{train::*, *};
type Outcome<T> = std::result::Result<T, Box<dyn std::error::Error>>;
fn main() -> Outcome<()> {
    let env = |n: &str| std::env::var(n).ok().map(|v| v.parse::<f64>().unwrap());
    for name in std::env::args().skip(1) {
        let folder = std::path::Path::new("target/bench").join(&name);
        let w: serde_json::Value = serde_json::from_slice(&std::fs::read(folder.join("job.json"))?)?;
        let mut params = job::params(&w)?;
        params.tolerance = env("TOL");
        if env("FREE").is_some() { params.intercept = Intercept::Free }
        let (y, yt) = (job::array::<f64>(&folder, "y")?, job::array::<f64>(&folder, "y_test")?);
        let (x, xt) = (job::matrix(&folder, "x", y.len())?, job::matrix(&folder, "x_test", yt.len())?);
        let ex = Execution { threads: env("T").map(|t| t as usize), ..Default::default() };
        let (mut f, mut p, all) = (f64::MAX, f64::MAX, Instant::now());
        loop {
            let t = Instant::now();
            let labels = if params.algorithm.is_classifier() { Some(Labels::new(&y)?) } else { None };
            let data = Data { features: &x, target: labels.as_ref().map_or(Target::Values(&y), Target::Classes), weights: None };
            let m = ex.run(data.cycles(&params), |c| fit(data, &params, Context::new(c)))?;
            f = f.min(t.elapsed().as_secs_f64());
            let t = Instant::now();
            let pr = ex.run(m.prediction_cycles(&xt), |c| m.predictor(c).predict(&xt))?;
            p = p.min(t.elapsed().as_secs_f64());
            if all.elapsed().as_secs_f64() > env("SECS").unwrap_or(0.5) {
                let acc = match m.task.classes() { Some(c) => pr.iter().zip(&yt).filter(|(p, y)| c.number(**p as usize) == Some(**y)).count() as f64 / yt.len() as f64, None => pr.iter().sum::<f64>() / yt.len() as f64 };
                let peers: serde_json::Value = std::fs::read(folder.join("peers.json")).map(|b| serde_json::from_slice(&b).unwrap()).unwrap_or_default();
                let best = |k: &str| peers.as_array().map_or(0.0, |a| a.iter().map(|r| r[k].as_f64().unwrap()).fold(f64::MAX, f64::min));
                let r = m.report();
                println!("{name:22} fit {f:.4} ({:.1}x) pred {p:.4} ({:.1}x) acc {:.2} sv {} obj {:.3} viol {:.1e} it {} {}", best("fit") / f, best("predict") / p, acc * 100.0, m.support_size(), r.objective, r.violation, r.iterations, if r.converged() { String::new() } else { format!("{:?}", r.status) });
                break;
            }
        }
    }
    Ok(())
}
