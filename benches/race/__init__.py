"""Races widemargin against its peers. Run it with `cargo xtask bench`."""
