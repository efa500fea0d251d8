//! The text model files of LIBSVM and LIBLINEAR: keyword lines, then rows of numbers.
//!
//! Both programs make a positive score mean the first of two labels. Ours means class 1, so two
//! labels are stored in reverse order. No count in a header is trusted before the lines back it.

pub(crate) mod liblinear;
pub(crate) mod libsvm;
mod sections;
