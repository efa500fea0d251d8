#![doc = include_str!("../README.md")]
// Launching device code cannot be checked by the compiler.
#![allow(unsafe_code)]

mod gpu;
mod operator;
mod upload;

pub use gpu::Gpu;

#[cfg(test)]
mod tests {
    #[test]
    fn the_shipped_ptx_was_compiled_from_the_current_source() {
        let source = include_str!("kernels.cu").replace('\r', "");
        let stamp = format!("CRC-32 {:08x}", crc32fast::hash(source.as_bytes()));
        assert!(crate::gpu::PTX.contains(&stamp), "run `cargo xtask ptx`");
    }
}
