//! Windows that combine their rows and then their columns: sums, weighted sums and extremes.

mod accumulation;
mod frame;
mod launch;
mod linear;
mod nested;
mod passes;
mod small;
mod templates;
mod tile;
mod window;

pub(crate) use accumulation::{Accumulation, Bounds, Finish, Lift, Numbers, headroom};
pub(crate) use frame::{CENTRE, Frame};
pub(crate) use launch::{Bordered, MOST_WINDOWS};
pub(crate) use linear::Linear;
pub(crate) use nested::Nested;
pub(crate) use passes::Fused;
pub(crate) use templates::{write_border, write_rows};
pub(crate) use tile::Tile;
pub(crate) use window::Window;
