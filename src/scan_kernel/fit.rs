//! Whether a kernel's indexing suits one work-item for each pixel, with x as dimension 0.
//!
//! The source is judged once, so a call only compares a few numbers. Each rule holds only if it
//! understands every term of an address.

use super::terms::Factor::{self, Cols, Named, Offset, Progress, Quotient, Rows, Step, X, Y};
use super::terms::{Count, Meaning, Terms, has_part_of_a_size, is_fixed};
use crate::kernel::{Indexing, Polynomial, Site};
use crate::memory::Shape;

/// A constant past this is no neighbour's offset, but may be that of another plane.
const FURTHEST_NEIGHBOUR: f64 = 256.0;

/// A site, in terms of factors.
struct Use {
    address: Terms,
    /// The limits that keep `X`, and those that keep `Y`, from growing.
    ceilings: [Vec<(Terms, Option<Count>)>; 2],
    /// Whether it splits `X` into a row and a column.
    splits_x: bool,
    /// Whether its place or its reach is a part of the image, which would pass for smaller pixels.
    is_partial: bool,
}

/// What the kernel takes for granted about one image.
#[derive(Debug, Default)]
struct Habits {
    /// The bytes from one pixel to the next.
    stride: Option<f64>,
    /// Its sites, if in all of them dimension 0 is the row, and if dimension 1 is the column.
    crossed: [Option<Vec<Crossed>>; 2],
}

/// A site at which an id picks a line of the wrong kind.
#[derive(Debug)]
struct Crossed {
    /// The bytes that it takes a pixel for. More than a pixel's means a block of lines.
    bytes: f64,
    ceilings: Vec<Count>,
}

#[derive(Debug, Default)]
pub(super) struct Fit {
    is_flat: bool,
    habits: [Habits; 2],
    /// Whether `CVCL_STORE` does all the writing.
    stores_pixels: bool,
    writes_a_part: bool,
}

impl Fit {
    pub fn new(indexing: &Indexing, meanings: &[Meaning]) -> Self {
        let sites = |image: usize| {
            indexing.sites.iter().flatten().filter(move |site| {
                meanings[site.parameter] == Meaning::Pointer(image) && site.writes == (image == 1)
            })
        };
        let uses = [0, 1].map(|image| Vec::from_iter(sites(image).map(|s| Use::new(s, meanings))));
        let is_packed = !meanings.contains(&Meaning::Step);
        let habits = |image: usize| {
            let strides = uses[image].iter().map(|own| own.stride(is_packed, image == 1));
            // A write that is not understood may fill what the others leave.
            let strides: Option<Vec<_>> = strides.filter(|s| image == 1 || s.is_some()).collect();
            let stride = strides.and_then(|all| all.into_iter().reduce(f64::max));
            let crossed = [0, 1].map(|axis| {
                let all = uses[image].iter().map(|own| own.crossed(axis));
                all.collect::<Option<Vec<_>>>()
            });
            let spans_image = uses[image].iter().any(Use::spans_image);
            Habits { stride: stride.filter(|&stride| stride > 0.0 && spans_image), crossed }
        };
        Self {
            is_flat: is_flat(&uses, indexing.asks_for_y),
            habits: [habits(0), habits(1)],
            stores_pixels: sites(1).next().is_some()
                && sites(1).all(|site| site.typed.is_some_and(|typed| typed.is_whole)),
            writes_a_part: uses[1].iter().any(|own| own.is_partial),
        }
    }

    /// Whether the source shows how far apart the pixels are written, or that only some are meant.
    pub fn explains_gaps(&self) -> bool {
        self.stores_pixels || self.writes_a_part || self.habits[1].stride.is_some()
    }

    pub fn check(&self, source: Shape, destination: Shape) -> Result<(), String> {
        let Shape { rows, cols, .. } = destination;
        if self.is_flat && rows > 1 {
            return Err(format!(
                "it takes get_global_id(0) for an index into the whole image, but that is only the \
                 column, so it would reach one row of {destination}; use get_global_id(1) * width \
                 + get_global_id(0), or Kernel::launch with a global size of your own (if one row \
                 is meant, test the id against the width)"
            ));
        }
        for (image, shape) in [(1, destination), (0, source)] {
            let Habits { stride, crossed } = &self.habits[image];
            // If the other image is as wide as this one has bytes, those may be meant.
            let width = [destination.cols, source.cols][image] as f64;
            let is_short = |&stride: &f64| {
                stride < shape.pixel.size() as f64 && stride * width < shape.row_bytes() as f64
            };
            if let Some(stride) = stride.filter(is_short) {
                return Err(for_smaller_pixels(stride, image, shape));
            }
            // A source of another size is often used in part.
            if image == 0 && !source.same_size(destination) {
                continue;
            }
            for (axis, (wanted, launched)) in [(rows, cols), (cols, rows)].into_iter().enumerate() {
                let falls_short = |Crossed { bytes, ceilings }: &Crossed| {
                    let counts = ceilings.iter().map(|count| count.of(source, destination));
                    *bytes <= shape.pixel.size() as f64
                        && (image == 1 || !ceilings.is_empty())
                        && counts.fold(wanted as f64, f64::min).floor() > launched as f64
                };
                if crossed[axis].iter().flatten().any(falls_short) {
                    let what = ["row", "column"][axis];
                    return Err(format!(
                        "it takes get_global_id({axis}) for the {what}, but dimension 0 is the \
                         column and 1 the row, so it would reach {launched} of the {wanted} \
                         {what}s of {destination}; swap the two, or use Kernel::launch with a \
                         global size of your own"
                    ));
                }
            }
        }
        Ok(())
    }
}

pub(super) fn for_smaller_pixels(bytes: f64, image: usize, shape: Shape) -> String {
    format!(
        "it seems to be written for {bytes}-byte pixels, but the {} is {}, with {} channel(s) in \
         {} bytes; convert the image first, or use CVCL_LOAD and CVCL_STORE, which serve every type",
        ["source", "destination"][image],
        shape.pixel,
        shape.pixel.channels,
        shape.pixel.size()
    )
}

/// Whether the kernel wants a launch in one dimension, over all the pixels.
fn is_flat(uses: &[Vec<Use>; 2], asks_for_y: bool) -> bool {
    let counts_pixels =
        |(limit, _): &(Terms, _)| limit.sum(&[Rows, Cols]) < 0.0 || limit.sum(&[Step, Rows]) < 0.0;
    let says_so = |own: &Use| {
        (own.splits_x || !own.ceilings[0].is_empty()) && own.ceilings[0].iter().all(counts_pixels)
    };
    let is_unguarded = |own: &Use| {
        own.ceilings[0].is_empty()
            && own.address.all(|term| matches!(term, [] | [X] | [Progress | Offset] | [Rows, Cols]))
    };
    uses.iter().any(|uses| uses.iter().all(Use::is_by_x_alone) && uses.iter().any(says_so))
        || (!asks_for_y
            && uses[1].iter().any(|own| own.address.sum(&[X]) != 0.0)
            && uses.iter().flatten().all(is_unguarded))
}

impl Use {
    fn new(site: &Site, meanings: &[Meaning]) -> Self {
        let address = Terms::new(&site.address.unmarked(), meanings);
        let limits = || {
            let limits = site.limits.iter().map(Polynomial::unmarked);
            limits.map(|limit| (Terms::new(&limit, meanings), limit))
        };
        let ceilings = [(0, X), (1, Y)].map(|(axis, id)| {
            let ceilings =
                limits().filter(|(terms, _)| terms.sum(&[id]) > 0.0 && !terms.has(Quotient));
            ceilings.map(|(terms, limit)| (terms, Count::new(&limit, axis, meanings))).collect()
        });
        let splits_x = address.has(Quotient) || limits().any(|(terms, _)| terms.has(Quotient));
        let is_partial = has_part_of_a_size(&site.address, meanings);
        Self { address, ceilings, splits_x, is_partial }
    }

    fn is_by_x_alone(&self) -> bool {
        self.address.all(|term| is_fixed(term) || matches!(term, [X | Progress] | [Quotient, ..]))
    }

    /// False for a few values at the start, which need not be pixels.
    fn spans_image(&self) -> bool {
        let is_size = |(limit, _): &(Terms, _)| limit.has(Cols) || limit.has(Rows);
        !self.address.all(|term| matches!(term, [] | [X | Offset | Progress]))
            || self.ceilings[0].iter().all(is_size)
    }

    /// The bytes that it covers for each of the image's pixels.
    fn stride(&self, is_packed: bool, writes: bool) -> Option<f64> {
        let is_understood = |term: &[Factor]| match term {
            [] => self.address.sum(&[]).abs() <= FURTHEST_NEIGHBOUR,
            [X | Y | Progress | Offset | Cols] | [Progress, Cols] => true,
            [X | Y | Rows, Cols] | [Progress, Rows, Cols] => is_packed,
            [Named] | [Progress, Named] => !writes,
            [Cols, Named] | [Progress, Cols, Named] => !writes && is_packed,
            _ => term.contains(&Step),
        };
        let reach = |terms: &[&[Factor]]| terms.iter().map(|t| self.address.rise(t)).sum::<f64>();
        let by_rows = reach(&[&[X, Cols], &[Y, Cols], &[Progress, Rows, Cols], &[Rows, Cols]]);
        let bytes = if self.is_partial {
            let loops = !self.address.all(|term| !matches!(term, [Progress, .., Cols]));
            Some(self.address.sum(&[X]).abs()).filter(|&bytes| bytes > 0.0 && !loops)?
        } else if by_rows > 0.0 {
            by_rows.max(reach(&[&[X], &[Y]]))
        } else {
            reach(&[&[X], &[Y], &[Progress, Cols], &[Cols]])
        };
        // A loop can cover a part without dividing, as with `2 * i < cols`.
        (self.address.all(is_understood) && bytes.fract() == 0.0).then_some(bytes)
    }

    /// Whether the id of `axis` picks a line of the other kind, and nothing else does.
    fn crossed(&self, axis: usize) -> Option<Crossed> {
        let weight = |term: &[Factor]| self.address.sum(term).abs();
        let is_crossed = match axis {
            0 => {
                let is_column = |term: &[Factor]| matches!(term, [Y | Progress] | [Progress, Cols]);
                (weight(&[X, Step]) == 1.0 || weight(&[X, Cols]) > 0.0)
                    && self.address.all(|term| {
                        is_fixed(term) || is_column(term) || matches!(term, [X, Step | Cols])
                    })
            }
            _ => {
                let is_row = |term: &[Factor]| {
                    matches!(
                        term,
                        [X | Progress, Step | Cols] | [Progress, Step | Rows, Rows | Cols]
                    )
                };
                weight(&[Y]) > 0.0
                    && !self.address.all(|term| !is_row(term))
                    && self.address.all(|term| {
                        is_fixed(term) || is_row(term) || matches!(term, [Y | Progress])
                    })
            }
        };
        let bytes = if axis == 0 { weight(&[X, Cols]) } else { weight(&[Y]) };
        let ceilings =
            self.ceilings[axis].iter().map(|(_, count)| *count).collect::<Option<_>>()?;
        is_crossed.then_some(Crossed { bytes, ceilings })
    }
}
