//! One per-pixel step: a function, and the type that it gives.
//!
//! The function is written in `In` and `IN_CN` (its first source), `Out` and `OUT_CN`, and `Work`.
//!
//! | It declares | And gets |
//! |---|---|
//! | a number's name | that number |
//! | `table` | the step's table |
//! | `channel` | the channel that it is called for |
//! | `Out* name` | the whole result to fill, and is then called once for a pixel |
//! | `const In* name` | the next source's whole pixel |
//! | anything else | the next source's value in this channel, converted if its type is `Work` |
//!
//! A function that returns `Work` has its value rounded and saturated to `Out`.

use crate::pixel::PixelType;
use crate::primitives::function::Function;

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub function: Function,
    pub result: PixelType,
    /// Otherwise it treats all channels alike, and can run on values without knowing their pixels.
    pub by_pixel: bool,
}

impl Step {
    /// A step that treats all channels alike.
    pub fn of_values(function: Function, result: PixelType) -> Self {
        Self { function, result, by_pixel: false }
    }

    pub fn of_pixels(function: Function, result: PixelType) -> Self {
        Self { function, result, by_pixel: true }
    }

    /// Gives the parameter `name` its own value in each channel.
    pub fn per_channel(self, name: &'static str, values: &[f64]) -> Self {
        let differ = values.iter().any(|value| value.to_bits() != values[0].to_bits());
        let function = self.function.numbers(name, if differ { values } else { &values[..1] });
        Self { function, by_pixel: self.by_pixel || differ, ..self }
    }
}
