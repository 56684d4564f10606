//! Threads that mix OpenCV's calls and ours at random, and check every result against OpenCV's
//! CPU path. `benches/stress.rs` runs the same for longer.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context as _, Result};
use cvcl::{Context, Handover, Input, Output, Pipeline, QueueOptions, Stage, ops};
use fastrand::Rng;
use opencv::core::*;
use opencv::imgproc::*;
use parking_lot::Mutex;

use crate::support::fixtures::{INVERT, bind_own_queue, pasted};
use crate::support::{download, noise, placement, upload};

const SQUARE: Size = Size::new(3, 3);
const WIDE: Size = Size::new(21, 21);
const CENTRE: Point = Point::new(-1, -1);

/// Steps from 8UC1 to 8UC1 that are exact everywhere, and leave enough noise to show a fault.
#[derive(Debug, Clone, Copy)]
enum Step {
    OpenCvNot,
    OpenCvFlip,
    OpenCvAdd,
    Kernel,
    Copy,
    Blur,
    Equalize,
    Pipeline,
}

const OPENCVS: [Step; 3] = [Step::OpenCvNot, Step::OpenCvFlip, Step::OpenCvAdd];
const OURS: [Step; 5] = [Step::Kernel, Step::Copy, Step::Blur, Step::Equalize, Step::Pipeline];

/// An image that may still be pending, and what it should become.
struct Work {
    image: UMat,
    expected: Mat,
    history: String,
}

pub struct Mix {
    ctx: Context,
    pipeline: Pipeline,
    sizes: Vec<Size>,
    mailbox: Mutex<Vec<Handover<Work>>>,
    pub rounds: AtomicUsize,
    pub checked: AtomicUsize,
    pub wrong: AtomicUsize,
}

impl Mix {
    pub fn new(sizes: Vec<Size>, ctx: &Context) -> Result<Self> {
        let input = Stage::input(CV_8UC1)?;
        let smooth = input.erode_def(SQUARE)?.blur(WIDE, CENTRE, BORDER_REPLICATE)?;
        Ok(Self {
            ctx: ctx.clone(),
            pipeline: Pipeline::new(
                &[&input],
                &smooth.equalize_hist()?.compare(&input, CMP_GT)?,
                ctx,
            )?,
            sizes,
            mailbox: Mutex::default(),
            rounds: AtomicUsize::new(0),
            checked: AtomicUsize::new(0),
            wrong: AtomicUsize::new(0),
        })
    }

    /// Runs rounds on this thread while `goes_on`, a few on each kind of queue in turn.
    pub fn run(&self, seed: u64, goes_on: impl Fn() -> bool) -> Result<()> {
        let (ctx, random) = (&self.ctx, &mut Rng::with_seed(seed));
        while goes_on() {
            ctx.bind()?;
            let kind = random.u8(..8);
            let mut rounds = || (0..4).try_for_each(|_| self.round(random));
            let queue = |independent| {
                ctx.new_queue(ctx.device(), QueueOptions { independent, profiling: false })
            };
            match kind {
                0 | 1 => {
                    let _worker = ctx.worker()?;
                    rounds()
                }
                2 | 3 => queue(kind == 2)?.scope(rounds)?,
                4 => {
                    bind_own_queue();
                    rounds()
                }
                _ => rounds(),
            }?;
        }
        Ok(())
    }

    fn round(&self, random: &mut Rng) -> Result<()> {
        let parcel = if random.bool() { self.mailbox.lock().pop() } else { None };
        let mut work = match parcel {
            Some(parcel) => parcel.receive()?,
            None => {
                let size = self.sizes[random.usize(..self.sizes.len())];
                let expected = noise(random, size, CV_8UC1);
                Work { image: upload(&expected), expected, history: format!("{size:?}") }
            }
        };
        for _ in 0..random.u8(1..6) {
            self.advance(&mut work, random).with_context(|| work.history.clone())?;
        }
        self.rounds.fetch_add(1, Relaxed);
        if random.u8(..4) == 0 {
            work.history += ", hand-over";
            let parcel = self.ctx.hand_over(work)?;
            self.mailbox.lock().push(parcel);
            return Ok(());
        }
        self.finish(&work, random).context(work.history)
    }

    fn advance(&self, work: &mut Work, random: &mut Rng) -> Result<()> {
        let is_ours = random.bool();
        let step = if is_ours { random.choice(OURS) } else { random.choice(OPENCVS) }.unwrap();
        let (mut image, mut expected) = (UMat::new_def(), Mat::default());
        by_opencv(step, &work.expected, &mut expected)?;
        let route = if is_ours { random.u8(..6) } else { 6 };
        work.history += &format!(", {step:?} by route {route}");
        match route {
            0 => self.by_us(step, &work.expected, &mut image)?,
            1 => {
                let mut host = Mat::default();
                self.by_us(step, &work.image, &mut host)?;
                image = upload(&host);
            }
            2 => {
                let (size, rect) = placement(random, expected.size()?, 9);
                let background = noise(random, size, CV_8UC1);
                let mut parent = upload(&background);
                self.by_us(step, &work.image, &mut parent.roi_mut(rect)?)?;
                ops::copy(&parent.roi(rect)?, &mut image, &self.ctx)?;
                self.check(
                    &download(&parent),
                    &pasted(&background, &expected, rect),
                    &work.history,
                )?;
            }
            3..6 => self.by_us(step, &work.image, &mut image)?,
            _ => by_opencv(step, &work.image, &mut image)?,
        }
        (work.image, work.expected) = (image, expected);
        Ok(())
    }

    fn by_us(&self, step: Step, src: &impl Input, dst: &mut impl Output) -> cvcl::Result<()> {
        let ctx = &self.ctx;
        match step {
            // SAFETY: the kernel guards its edges, and a destination that has a size has the source's.
            Step::Kernel => unsafe { cvcl::scan_kernel_into(src, dst, INVERT, "invert", ctx) },
            Step::Blur => ops::blur(src, dst, SQUARE, CENTRE, BORDER_DEFAULT, ctx),
            Step::Equalize => ops::equalize_hist(src, dst, ctx),
            Step::Pipeline => self.pipeline.run(src, dst),
            _ => ops::copy(src, dst, ctx),
        }
    }

    /// Reads the image in one of the ways that there are, and then checks the image itself.
    fn finish(&self, work: &Work, random: &mut Rng) -> Result<()> {
        let Work { image, expected, history } = work;
        let (ctx, mut wanted) = (&self.ctx, Mat::default());
        match random.u8(..8) {
            0 | 1 => {
                let mut sums = UMat::new_def();
                ops::integral(image, &mut sums, CV_32S, ctx)?;
                integral(expected, &mut wanted, CV_32S)?;
                self.check(&download(&sums), &wanted, &format!("{history}, integral"))?;
            }
            2 | 3 => {
                let [ours, theirs] = [ops::sum(image, ops::NO_MASK, ctx)?, sum_elems(expected)?];
                let case = format!("{history}, sum");
                self.check(&Mat::from_slice(&*ours)?, &Mat::from_slice(&*theirs)?, &case)?;
            }
            4 => self.stream(random)?,
            5 => ctx.release_scratch(),
            _ => {}
        }
        self.check(&download(image), expected, history)
    }

    fn stream(&self, random: &mut Rng) -> Result<()> {
        let (mut stream, mut expected) = (self.pipeline.stream(3)?, Mat::default());
        let sizes = random.choose_multiple(&self.sizes, 2);
        for _ in 0..2 {
            let frames = [0, 0, sizes.len() - 1].map(|index| noise(random, *sizes[index], CV_8UC1));
            frames.iter().try_for_each(|frame| stream.push(frame))?;
            for frame in &frames {
                by_opencv(Step::Pipeline, frame, &mut expected)?;
                self.check(stream.pop().context("a frame was lost")??, &expected, "a stream")?;
            }
        }
        Ok(())
    }

    fn check(
        &self,
        actual: &impl Input,
        expected: &(impl Input + MatTraitConst),
        case: &str,
    ) -> Result<()> {
        self.checked.fetch_add(expected.total(), Relaxed);
        if let Some(difference) = cvcl::first_difference(actual, expected, 0.0)? {
            eprintln!("{case}: {difference}");
            self.wrong.fetch_add(difference.count, Relaxed);
        }
        Ok(())
    }

    /// Checks the images that no thread came to take.
    pub fn empty_mailbox(&self) -> Result<()> {
        self.mailbox.lock().drain(..).try_for_each(|parcel| {
            let work = parcel.receive()?;
            self.check(&download(&work.image), &work.expected, &work.history)
        })
    }
}

fn by_opencv(
    step: Step,
    src: &impl ToInputArray,
    dst: &mut impl ToOutputArray,
) -> opencv::Result<()> {
    match step {
        Step::OpenCvNot | Step::Kernel => bitwise_not_def(src, dst),
        Step::OpenCvFlip => flip(src, dst, 0),
        Step::OpenCvAdd => add_def(src, &Scalar::all(3.0), dst),
        Step::Copy => copy_to(src, dst, &no_array()),
        Step::Blur => blur_def(src, dst, SQUARE),
        Step::Equalize => equalize_hist(src, dst),
        Step::Pipeline => {
            let [mut eroded, mut smooth, mut level] = [(); 3].map(|()| Mat::default());
            erode_def(src, &mut eroded, &Mat::default())?;
            blur(&eroded, &mut smooth, WIDE, CENTRE, BORDER_REPLICATE)?;
            equalize_hist(&smooth, &mut level)?;
            compare(&level, src, dst, CMP_GT)
        }
    }
}
