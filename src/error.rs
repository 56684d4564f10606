//! What can go wrong.

use std::panic::Location;
use std::path::PathBuf;
use std::time::Duration;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The context stays usable after any of these, unless a kernel faulted.
///
/// ```
/// let ctx = cvcl::Context::from_opencv()?;
/// match ctx.program("__kernel void broken() { missing = 1; }").build() {
///     Err(cvcl::Error::Build { log, .. }) => assert!(log.contains("missing")),
///     other => panic!("{other:?}"),
/// }
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The OpenCV library was compiled without OpenCL.
    #[error(
        "this OpenCV was built without OpenCL; use a build with WITH_OPENCL=ON, such as \
         Debian's libopencv-dev"
    )]
    OpenCvWithoutOpenCl,

    /// No OpenCL library could be loaded.
    #[error(
        "the OpenCL loader could not be loaded ({0}); install it (Debian: ocl-icd-libopencl1), \
         or point OPENCV_OPENCL_RUNTIME and OPENCL_DYLIB_PATH at it"
    )]
    NoLoader(String),

    /// The loader knows no driver.
    #[error(
        "no OpenCL platform is installed; install your GPU's OpenCL driver, or a CPU one \
         (Debian: pocl-opencl-icd), and check OCL_ICD_VENDORS"
    )]
    NoPlatform,

    /// PoCL cannot work, since it cannot write to its cache folder.
    #[error(
        "PoCL cannot write to its cache folder {}: {cause}; set POCL_CACHE_DIR to a folder that \
         this user can write to",
        .path.display()
    )]
    PoclCache {
        /// The folder, which by default is in the user's home.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },

    /// This process is a child of `fork`, and its parent had already used OpenCL.
    #[error(
        "this process was forked after its parent had used OpenCL, and drivers do not survive \
         that; fork before the first call, or start the child as a new program"
    )]
    Forked,

    /// OpenCL was switched off on purpose. The text says how.
    #[error("OpenCL is disabled by {0}")]
    Disabled(&'static str),

    /// No device fits the request.
    #[error("no OpenCL device matches {request}; the devices are: {}", list(.present))]
    NoDevice {
        /// What was asked for.
        request: String,
        /// The devices that exist.
        present: Vec<String>,
    },

    /// A selector names a platform that does not exist.
    #[error("there is no such OpenCL platform as in {request}; the platforms are: {}", list(.present))]
    UnknownPlatform {
        /// What was asked for.
        request: String,
        /// The platforms that exist.
        present: Vec<String>,
    },

    /// A selector's device number is past the last device.
    #[error("the device number in {request} is too high; the devices are: {}", list(.present))]
    DeviceNumber {
        /// What was asked for.
        request: String,
        /// The devices that exist.
        present: Vec<String>,
    },

    /// Every device that a lease could have is leased already.
    #[error(
        "every device that matches `{request}` is {}: {}",
        if .waited.is_zero() { "leased".into() } else { format!("still leased after {waited:?}") },
        list(.holders)
    )]
    Busy {
        /// The selector.
        request: String,
        /// How long the call waited.
        waited: Duration,
        /// Each device, and the process that has it.
        holders: Vec<String>,
    },

    /// A lease's lock file cannot be used.
    #[error("cannot lock {}: {cause}; mend that, or set CVCL_LOCK_DIR for all who share the devices", .path.display())]
    Lock {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },

    /// A queue needs OpenCV's buffer pool off, and in this OpenCV only the user can switch it off.
    #[error(
        "a profiling queue, or one on a second device, is not safe with OpenCV's buffer pool on; \
         set OPENCV_OPENCL_BUFFERPOOL_LIMIT=0 and OPENCV_OPENCL_HOST_PTR_BUFFERPOOL_LIMIT=0"
    )]
    BufferPool,

    /// An OpenCV `core::Context` that holds no `cl_context`.
    #[error(
        "this OpenCV context is empty (by itself OpenCV only opens GPUs); \
         call cvcl::Context::from_opencv() to pick a device"
    )]
    EmptyContext,

    /// The compiler rejected a program.
    #[error("the OpenCL program does not compile:\n{log}")]
    Build {
        /// The compiler's log, at the caller's own line numbers.
        log: String,
        /// The outcome on each of the context's devices.
        reports: Vec<BuildReport>,
    },

    /// A define or option that cannot be handed to the compiler as it stands.
    #[error("build option {option:?} is refused: {reason}")]
    BuildOption {
        /// The text that was given.
        option: String,
        /// What is wrong with it.
        reason: &'static str,
    },

    /// A source that cannot be handed to the compiler.
    #[error("{name}, line {line}: {reason}")]
    Source {
        /// The source's name or path.
        name: String,
        /// The line, from 1.
        line: usize,
        /// What is wrong there.
        reason: &'static str,
    },

    /// A file could not be read.
    #[error("cannot read {}: {cause}", .path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },

    /// A kernel name with a NUL character in it.
    #[error("the kernel name {0:?} contains a NUL character; remove it")]
    NulInName(String),

    /// The program has no such kernel.
    #[error("the program has no kernel `{name}`; its kernels are: {}", list(.present))]
    UnknownKernel {
        /// The name that was asked for.
        name: String,
        /// The kernels that exist.
        present: Vec<String>,
    },

    /// `scan_kernel` cannot be certain what a kernel's parameters mean.
    #[error(
        "cannot bind `{signature}`: {reason}\n\
         The accepted forms are (pointers __global, the rest int):\n  \
         (src, src_step, src_offset, dst, dst_step, dst_offset, rows, cols)\n  \
         (src, src_step, src_offset, rows, cols, dst, dst_step, dst_offset)\n  \
         (src, src_step, src_offset, src_rows, src_cols, dst, dst_step, dst_offset, dst_rows, dst_cols)\n  \
         (img, step, offset, rows, cols)\n  \
         (src, dst, width, height)\n  \
         (src, dst, rows, cols)\n\
         Kernel::launch binds any other signature."
    )]
    Signature {
        /// The kernel as it is declared.
        signature: String,
        /// What is uncertain.
        reason: String,
    },

    /// An argument does not fit its parameter.
    #[error("{parameter}: declared `{declared}`, given {given}")]
    Argument {
        /// The kernel, and the parameter's number (from 1) and name.
        parameter: String,
        /// The parameter's type.
        declared: String,
        /// What was bound to it.
        given: String,
    },

    /// A launch that is wrong as a whole: its argument count, sizes or use of memory.
    #[error("kernel `{kernel}`: {reason}")]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// What is wrong.
        reason: String,
    },

    /// A guarded run saw the kernel write where it may not.
    #[error(
        "{parameter}: stray write at ({x}, {y}), {} {image}; check the kernel's bounds, its use \
         of step and offset, and the pixel type that it was written for",
        if *.is_input { "in or near the read-only" } else { "outside the" }
    )]
    StrayWrite {
        /// The kernel, and the parameter's number (from 1) and name.
        parameter: String,
        /// The first such write's column, relative to the image or region; or a buffer's index.
        x: i64,
        /// Its row.
        y: i64,
        /// The image's size and type.
        image: String,
        /// Whether the image was bound as an input.
        is_input: bool,
    },

    /// An image or buffer that cannot be used.
    #[error("{role} {problem}")]
    Image {
        /// Which image: "the source", "the destination" or a kernel's parameter.
        role: String,
        /// What is wrong with it.
        problem: ImageProblem,
    },

    /// An operation was given arguments that it does not support.
    #[error("{operation}: {reason}")]
    Unsupported {
        /// The operation's name.
        operation: &'static str,
        /// What is unsupported, and what is supported.
        reason: String,
    },

    /// The requested depth may be too narrow for the result.
    #[error("{operation}: {reason}")]
    Overflow {
        /// The operation's name.
        operation: &'static str,
        /// The largest possible result, and the depths that hold it.
        reason: String,
    },

    /// A stage of a pipeline cannot be built or run.
    #[error("stage {number} (`{name}`): {cause}")]
    Stage {
        /// Its place in the longest chain that leads to it, from 1.
        number: usize,
        /// The method that made it.
        name: &'static str,
        /// What is wrong with it.
        cause: Box<Error>,
    },

    /// An OpenCL call failed.
    #[error("{call} failed with {} ({status}) at {location}", cl3::error_codes::error_text(*.status))]
    OpenCl {
        /// The OpenCL function.
        call: &'static str,
        /// Its status.
        status: i32,
        /// Where this crate was called from.
        location: &'static Location<'static>,
    },

    /// The OpenGL context that a call needs is not current on the calling thread.
    #[cfg(feature = "gl")]
    #[error("no usable OpenGL context is current on this thread: {0}")]
    NoGlContext(String),

    /// No device can share memory with the current OpenGL context.
    #[cfg(feature = "gl")]
    #[error(
        "no OpenCL device can share memory with this OpenGL context: {}; \
         copy with Gl::copy_to_texture or Gl::copy_to_buffer instead",
        list(.reasons)
    )]
    NoGlSharing {
        /// Each device, and why it cannot.
        reasons: Vec<String>,
    },

    /// OpenGL reported an error.
    #[cfg(feature = "gl")]
    #[error("{call} failed with {reason}")]
    OpenGl {
        /// The OpenGL function, as nearly as it is known.
        call: &'static str,
        /// The error's name and number.
        reason: String,
    },

    /// An OpenCV call failed.
    #[error(transparent)]
    OpenCv(#[from] opencv::Error),
}

/// How a program's build went on one device.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildReport {
    /// The device's name.
    pub device: String,
    /// Whether the program was built for it.
    pub succeeded: bool,
    /// The macros, as `-D NAME=VALUE`, the include folders and the compiler's flags.
    pub options: String,
    /// The compiler's log, at the caller's own line numbers.
    pub log: String,
}

/// Why an image cannot be used on the device.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImageProblem {
    /// It has no pixels.
    #[error("is empty; load or allocate it first")]
    Empty,

    /// The host holds its pixels.
    #[error(
        "is mapped to the host; drop the Mat that get_mat returned (or, if it came from \
         Mat::get_umat and was then written from the host, make it again)"
    )]
    Mapped,

    /// OpenCV keeps its pixels in host memory.
    #[error(
        "has no device buffer: it was allocated before this thread had a context or while OpenCL \
         was off; call Context::from_opencv or Context::bind first, or copy it with try_clone"
    )]
    NoDeviceBuffer,

    /// The device could not allocate it.
    #[error("needs {0} bytes, and the device is out of memory; drop images or use smaller ones")]
    OutOfMemory(usize),

    /// Its buffer was made in another OpenCL context.
    #[error("belongs to another OpenCL context; download it there and upload it to this one")]
    ForeignContext,

    /// It is larger than one buffer may be.
    #[error(
        "needs {bytes} bytes, past the device's allocation limit of {limit}; process it in tiles"
    )]
    PastAllocationLimit {
        /// Its size.
        bytes: u64,
        /// The device's largest buffer.
        limit: u64,
    },

    /// Kernels address it with `int`, which cannot reach its end.
    #[error(
        "ends at byte {0}, past the reach of 32-bit offsets (2032 MiB); process it in tiles \
         that are buffers of their own"
    )]
    PastOffsetLimit(u64),

    /// Its size, type or layout does not suit the call. The text says how.
    #[error("{0}")]
    Shape(String),
}

impl ImageProblem {
    pub(crate) fn of(self, role: impl ToString) -> Error {
        Error::Image { role: role.to_string(), problem: self }
    }
}

impl Error {
    pub(crate) fn unsupported(operation: &'static str, reason: impl Into<String>) -> Self {
        Self::Unsupported { operation, reason: reason.into() }
    }

    /// Moves an OpenCL failure from our own line to the line that called us.
    pub(crate) fn at(mut self, caller: &'static Location<'static>) -> Self {
        let cause = if let Self::Stage { cause, .. } = &mut self { cause } else { &mut self };
        if let Self::OpenCl { location, .. } = cause {
            *location = caller;
        }
        self
    }
}

/// Lets `?` work in a function that returns `opencv::Result`.
impl From<Error> for opencv::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::OpenCv(own) => own,
            other => Self::new(opencv::core::StsError, other.to_string()),
        }
    }
}

/// Turns a raw OpenCL status into a result that carries `call` and the caller's file and line.
///
/// ```
/// let error = cvcl::check_status("clFinish", -36).unwrap_err();
/// assert!(error.to_string().starts_with("clFinish failed with CL_INVALID_COMMAND_QUEUE"));
/// ```
#[track_caller]
#[inline]
pub fn check_status(call: &'static str, status: i32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(status).during(call) }
}

/// Names the OpenCL call behind a `cl3` or `opencl3` failure.
pub(crate) trait During<T> {
    #[track_caller]
    fn during(self, call: &'static str) -> Result<T>;
}

impl<T, E: Into<opencl3::error_codes::ClError>> During<T> for Result<T, E> {
    #[track_caller]
    fn during(self, call: &'static str) -> Result<T> {
        let location = Location::caller();
        self.map_err(|status| Error::OpenCl { call, status: status.into().0, location })
    }
}

fn list(names: &[String]) -> String {
    if names.is_empty() { "(none)".into() } else { names.join(", ") }
}
