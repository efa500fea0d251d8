//! Opening the GPU.

use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaFunction, DriverError, sys};
use widemargin_core::parallel::lock;
use widemargin_core::{Error, Kernel, KernelOperator, Result};
use widemargin_data::{Device, Matrix};

use crate::operator::GpuKernel;

pub(crate) const PTX: &str = include_str!("kernels.ptx");

/// The device routines for one float type.
#[derive(Debug)]
pub(crate) struct Routines {
    pub dense: CudaFunction,
    pub spread: CudaFunction,
    pub sparse: CudaFunction,
}

#[derive(Debug)]
pub(crate) struct Loaded {
    pub context: Arc<CudaContext>,
    /// For f32 and for f64.
    pub routines: [Routines; 2],
    pub narrow: CudaFunction,
    pub fold: CudaFunction,
}

/// An NVIDIA GPU with our kernels loaded.
#[derive(Clone, Debug)]
pub struct Gpu(Arc<Loaded>);

pub(crate) fn failure(error: DriverError) -> Error {
    use sys::CUresult::*;
    Error::Backend(match error.0 {
        CUDA_ERROR_OUT_OF_MEMORY => "the GPU has too little free memory for this data; free some, use fewer rows, or use the cpu device".into(),
        CUDA_ERROR_NO_DEVICE | CUDA_ERROR_INVALID_DEVICE => "no NVIDIA GPU was found; check CUDA_VISIBLE_DEVICES, or use the cpu device".into(),
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION => "the NVIDIA driver is too old: version 520 or later is needed".into(),
        code => format!("the NVIDIA driver failed with {code:?}"),
    })
}

impl Gpu {
    /// Opens the first visible GPU. It stays open for the process, so later calls are free.
    pub fn open() -> Result<Self> {
        static OPEN: Mutex<Option<Gpu>> = Mutex::new(None);
        let mut open = lock(&OPEN);
        if let Some(gpu) = &*open {
            return Ok(gpu.clone());
        }
        // SAFETY: this only tries to load the driver's library, whose start-up code is the system's.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Backend(
                "no NVIDIA driver was found; install one, or use the cpu device".into(),
            ));
        }
        Ok(open.insert(Self(Arc::new(Self::load().map_err(failure)?))).clone())
    }

    fn load() -> Result<Loaded, DriverError> {
        let context = CudaContext::new(0)?;
        // SAFETY: a buffer is written by one stream, which is synchronised before any other reads
        // it, and every call synchronises before it returns.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(cudarc::nvrtc::Ptx::from_src(PTX))?;
        let routines = |float: &str| {
            let load = |name: &str| module.load_function(&format!("{name}_{float}"));
            Ok(Routines { dense: load("dense")?, spread: load("spread")?, sparse: load("sparse")? })
        };
        let routines = [routines("float")?, routines("double")?];
        Ok(Loaded {
            routines,
            narrow: module.load_function("narrow")?,
            fold: module.load_function("fold")?,
            context,
        })
    }
}

impl Device for Gpu {
    fn bind(
        &self,
        kernel: &Kernel,
        matrix: &Matrix<'_>,
        rows: &[u32],
    ) -> Result<Box<dyn KernelOperator>> {
        Ok(Box::new(GpuKernel::new(self.0.clone(), kernel, matrix, rows)?))
    }
}
