//! Tells English from German with the k-spectrum string kernel.

use widemargin::Svc;
use widemargin::kernel::{Spectrum, check_definite, custom};

fn main() -> widemargin::Result<()> {
    let texts = [
        "the weather is nice this morning",
        "she is reading in the other room",
        "nothing there was worth the trouble",
        "das wetter ist heute nicht schlecht",
        "ich lese ein buch in der kueche",
        "die nachbarn sind noch nicht wach",
    ];
    let languages = ["english", "english", "english", "german", "german", "german"];

    let kernel = Spectrum::new(3)?.normalised();
    check_definite(&custom(&kernel, &texts, (0..6).collect())?)?;
    let model = Svc::new().c(10.0).fit_items(kernel, &texts, &languages)?;

    let found = model.predict(&["another thing to think about", "ich bin noch nicht sicher"])?;
    assert_eq!(found, ["english", "german"]);
    println!("{found:?}");
    Ok(())
}
