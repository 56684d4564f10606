//! Several contexts, queues and programs, kept together.

use std::path::Path;

use crate::context::{Context, Queue, QueueOptions};
use crate::device::{Device, Platform};
use crate::error::{Error, Result};
use crate::kernel::Kernel;
use crate::program::{Program, ProgramBuilder, Source};

/// A context, its queue and the kernels of some files, to which more of each can be added.
///
/// It only keeps ordinary [`Context`], [`Queue`], [`Program`] and [`Kernel`] values. Those are the
/// handles: each `add_` call gives one, and the lists hold them in the order of their creation.
///
/// ```
/// let env = cvcl::Env::new(&["examples/levels.cl"], "-D OFFSET=40")?;
/// println!("{:?} on {}", env.kernel("darken")?, env.queue().device());
/// # Ok::<(), cvcl::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Env {
    contexts: Vec<Context>,
    queues: Vec<Queue>,
    programs: Vec<Program>,
    kernels: Vec<Kernel>,
}

impl Env {
    /// Builds `files` as one program on [OpenCV's context](Context::from_opencv). `options` are
    /// those of [`ProgramBuilder::options`]. With no files there is no program.
    #[track_caller]
    pub fn new(files: &[impl AsRef<Path>], options: &str) -> Result<Self> {
        Self::with_context(&Context::from_opencv()?, files, options)
    }

    /// Like [`new`](Self::new), on any context.
    #[track_caller]
    pub fn with_context(ctx: &Context, files: &[impl AsRef<Path>], options: &str) -> Result<Self> {
        let (contexts, queues) = (vec![ctx.clone()], vec![ctx.shared_queue()]);
        let mut env = Self { contexts, queues, programs: Vec::new(), kernels: Vec::new() };
        let mut sources = files.iter().map(Source::read).collect::<Result<Vec<_>>>()?.into_iter();
        if let Some(first) = sources.next() {
            let program = sources.fold(ctx.program(first), ProgramBuilder::source);
            env.keep_program(program.options(options).build()?)?;
        }
        Ok(env)
    }

    /// Adds a context and its shared queue, unless they are here already.
    pub fn add_context(&mut self, ctx: &Context) {
        if !self.contexts.contains(ctx) {
            self.contexts.push(ctx.clone());
            self.queues.push(ctx.shared_queue());
        }
    }

    /// Adds a new context with [all of a platform's devices](Context::on_platform).
    #[track_caller]
    pub fn add_platform(&mut self, platform: &Platform) -> Result<Context> {
        let ctx = Context::on_platform(platform)?;
        self.add_context(&ctx);
        Ok(ctx)
    }

    /// Adds a [new queue](Context::new_queue), and its context if that is new here.
    #[track_caller]
    pub fn add_queue(
        &mut self,
        ctx: &Context,
        device: &Device,
        options: QueueOptions,
    ) -> Result<Queue> {
        let queue = ctx.new_queue(device, options)?;
        self.add_context(ctx);
        self.queues.push(queue.clone());
        Ok(queue)
    }

    /// Builds and adds a program, and its context if that is new here. Gives the kernel of this
    /// name, or the first in the source. After an error nothing has been added.
    #[track_caller]
    pub fn add_program(
        &mut self,
        program: ProgramBuilder<'_>,
        name: Option<&str>,
    ) -> Result<Kernel> {
        let program = program.build()?;
        let first = program.signatures().first().map_or("(the first)", |first| &first.name);
        let kernel = program.kernel(name.unwrap_or(first))?;
        self.keep_program(program)?;
        Ok(kernel)
    }

    #[track_caller]
    fn keep_program(&mut self, program: Program) -> Result<()> {
        self.kernels.extend(program.kernels()?);
        self.add_context(program.context());
        self.programs.push(program);
        Ok(())
    }

    /// The first context.
    pub fn context(&self) -> &Context {
        &self.contexts[0]
    }

    /// The first context's shared queue.
    pub fn queue(&self) -> &Queue {
        &self.queues[0]
    }

    /// The kernel of this name, from the earliest program that has one.
    pub fn kernel(&self, name: &str) -> Result<&Kernel> {
        let names = || self.kernels.iter().map(|kernel| &kernel.signature().name);
        let missing =
            || Error::UnknownKernel { name: name.into(), present: names().cloned().collect() };
        names().position(|own| own == name).map(|index| &self.kernels[index]).ok_or_else(missing)
    }

    /// Every context, the oldest first.
    pub fn contexts(&self) -> &[Context] {
        &self.contexts
    }

    /// Every queue, the oldest first. Each context brings its shared queue.
    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    /// Every program, the oldest first.
    pub fn programs(&self) -> &[Program] {
        &self.programs
    }

    /// Every kernel of every program, in their order.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }
}
