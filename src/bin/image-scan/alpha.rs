//! What the stages do to an image's alpha.

use anyhow::Result;
use cvcl::{ScalarType, Stage};
use opencv::core::{CV_64F, CV_MAT_DEPTH};

/// What an image's last channel holds.
#[derive(Clone, Copy, PartialEq)]
pub enum LastChannel {
    /// A colour, or other data.
    Plain,
    Alpha,
    /// Sums or counts of alpha, which are no opacity.
    AlphaTotals,
}

impl LastChannel {
    /// Of an input file.
    pub fn of(channels: i32, no_alpha: bool) -> Self {
        if matches!(channels, 2 | 4) && !no_alpha { Self::Alpha } else { Self::Plain }
    }

    pub fn after(self, effect: Effect) -> Self {
        match (self, effect) {
            (_, Effect::Drops) => Self::Plain,
            (Self::Alpha, Effect::Totals) => Self::AlphaTotals,
            _ => self,
        }
    }
}

/// What a stage does to alpha.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It changes the tone, so alpha is put back afterwards.
    Tone,
    /// The alpha that it gives is the right one, as a blur's is.
    Carries,
    Totals,
    Drops,
}

/// The end of a pipeline so far.
pub struct Picture {
    pixels: Stage,
    last_channel: LastChannel,
    /// The stage with the true alpha, while changes of tone have spoilt that of `pixels`.
    alpha: Option<Stage>,
}

impl Picture {
    pub fn new(pixels: Stage, last_channel: LastChannel) -> Self {
        Self { pixels, last_channel, alpha: None }
    }

    pub fn then(
        self,
        effect: Effect,
        extend: impl FnOnce(&Stage, LastChannel) -> Result<Stage>,
    ) -> Result<Self> {
        let before = self.last_channel;
        let (source, alpha) = match effect {
            Effect::Tone if before == LastChannel::Alpha => {
                (self.pixels.clone(), self.alpha.or(Some(self.pixels)))
            }
            Effect::Drops => (self.pixels, None),
            _ => (self.with_true_alpha()?, None),
        };
        Ok(Self { pixels: extend(&source, before)?, last_channel: before.after(effect), alpha })
    }

    pub fn with_true_alpha(self) -> Result<Stage> {
        let Some(mut alpha) = self.alpha else { return Ok(self.pixels) };
        let (from, to) = (alpha.pixel().scalar(), self.pixels.pixel());
        if from != to.scalar() {
            if to.scalar() == ScalarType::Int {
                // In single precision, opaque would fall just short.
                alpha = alpha.convert_to(CV_64F, 1.0, 0.0)?;
            }
            let scale = opaque(to.scalar()) / opaque(from);
            alpha = alpha.convert_to(CV_MAT_DEPTH(to.typ()), scale, 0.0)?;
        }
        let lane = if to.scalar().is_float() { to.scalar().name() } else { "int" };
        let last = to.channels() - 1;
        let colours: String = (0..last).map(|c| format!("({lane})a.s{c}, ")).collect();
        let text = format!("({lane}{})({colours}({lane})b.s{last})", to.channels());
        // SAFETY: the expression only picks channels of its two pixels.
        Ok(unsafe { self.pixels.expression(&[&alpha], to.typ(), &text, &[]) }?)
    }
}

/// The alpha of a pixel that hides all behind it.
pub fn opaque(scalar: ScalarType) -> f64 {
    match scalar {
        ScalarType::UChar => u8::MAX.into(),
        ScalarType::Char => i8::MAX.into(),
        ScalarType::UShort => u16::MAX.into(),
        ScalarType::Short => i16::MAX.into(),
        ScalarType::Int => i32::MAX.into(),
        _ => 1.0,
    }
}
