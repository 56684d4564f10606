//! Picks the work-group of a kernel that sees nothing but its global id. Pure functions.
//!
//! Left to itself a driver needs a group that divides the size: at a prime width a GPU runs nearly
//! empty groups, and PoCL compiles again for each new shape.

use crate::device::{Device, DeviceKind};

/// Work-items along each dimension.
type Extent = [usize; 3];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Grouping {
    /// This group divides the size.
    Exact(Extent),
    /// The size must be [`padded`] to this group, and the extra work-items kept from running.
    Padded(Extent),
    /// The driver chooses.
    Driver,
}

/// Groups, best first, as width and height.
struct Shapes {
    exact: &'static [[usize; 2]],
    padded: &'static [[usize; 2]],
}

const GPU: Shapes = Shapes {
    exact: &[[128, 2], [256, 1], [64, 4], [32, 8], [128, 1]],
    padded: &[[128, 2], [256, 1], [64, 4], [32, 8], [16, 16], [8, 32], [4, 64], [2, 128], [1, 256]],
};
/// A CPU spends as long on starting a group as on a hundred light work-items. Behind a test of the
/// bounds, PoCL runs groups of 8 rows much slower than those of 16.
const CPU: Shapes = Shapes {
    exact: &[[128, 8], [64, 8], [512, 1]],
    padded: &[[64, 16], [32, 32], [512, 1], [3, 64], [1, 256]],
};
/// Shorter rows, so that a few heavy work-items still reach every core.
const CPU_WITH_FEW_ITEMS: Shapes = Shapes {
    exact: &[[128, 8], [64, 8], [64, 1]],
    padded: &[[64, 16], [32, 32], [64, 1], [3, 64], [1, 256]],
};
const FEW_ITEMS_PER_CORE: usize = 2048;

/// A narrower group wastes a GPU's bus and a CPU's vectors, so it only serves a size as narrow.
const FULL_WIDTH: usize = 32;

/// Below these, poor groups cost too little to be worth a second build.
const GPU_ITEMS_WORTH_PADDING: usize = 1 << 14;
const CPU_ITEMS_WORTH_PADDING: usize = 128;

/// What a device allows one kernel.
#[derive(Debug, Clone, Copy)]
pub(super) struct Room {
    is_cpu: bool,
    cores: usize,
    items: usize,
    along: Extent,
}

impl Room {
    pub fn new(device: &Device, work_group_size: usize) -> Self {
        Self {
            is_cpu: device.kind == DeviceKind::Cpu,
            cores: device.compute_units as usize,
            items: work_group_size,
            along: [0, 1, 2].map(|axis| device.max_work_item_sizes.get(axis).copied().unwrap_or(1)),
        }
    }

    pub fn holds(&self, group: &Extent) -> bool {
        count(*group) <= self.items
            && group.iter().zip(self.along).all(|(size, most)| *size <= most)
    }

    pub fn grouping(&self, global: Extent) -> Grouping {
        let (items, [width, height, _]) = (count(global), global);
        let shapes = match self.is_cpu {
            true if items / FEW_ITEMS_PER_CORE < self.cores => &CPU_WITH_FEW_ITEMS,
            true => &CPU,
            false => &GPU,
        };
        let mut exact = shapes.exact.iter().map(|&[x, y]| [x, y, 1]);
        match exact.find(|g| width % g[0] == 0 && height % g[1] == 0 && self.holds(g)) {
            Some(group) => Grouping::Exact(group),
            None if self.is_cpu && items < CPU_ITEMS_WORTH_PADDING => Grouping::Exact([1; 3]),
            None if !self.is_cpu && items < GPU_ITEMS_WORTH_PADDING => Grouping::Driver,
            None => match self.snug_group(global, shapes.padded) {
                Some(group) if padded(global, group) == global => Grouping::Exact(group),
                Some(group) => Grouping::Padded(group),
                None => Grouping::Driver,
            },
        }
    }

    /// The best group that needs at most an eighth more work-items than the tightest one.
    fn snug_group(&self, global: Extent, shapes: &[[usize; 2]]) -> Option<Extent> {
        let [width, height, depth] = global;
        // A launch in one dimension has no rows to pad.
        let suits = |[x, y]: &&[usize; 2]| {
            (*x >= FULL_WIDTH || *x >= width) && (*y == 1 || height > 1 || depth > 1)
        };
        let groups = shapes.iter().filter(suits);
        // Rows that a low volume cannot fill go to its depth.
        let groups = groups.map(|&[x, y]| {
            let rows = if depth > 1 { y.min(height.next_power_of_two()) } else { y };
            [x, rows, (y / rows).min(depth.next_power_of_two()).min(self.along[2])]
        });
        let mut sized = groups.filter(|group| self.holds(group)).filter_map(|group| {
            let padded = padded(global, group);
            // Ids are compared as `int`s.
            padded.iter().all(|&size| size <= i32::MAX as usize).then(|| (group, count(padded)))
        });
        let least = sized.clone().map(|(_, items)| items).min()?;
        sized.find(|(_, items)| items - least <= least / 8).map(|(group, _)| group)
    }
}

/// `global`, rounded up to whole groups.
pub(super) fn padded(global: Extent, group: Extent) -> Extent {
    [0, 1, 2].map(|axis| global[axis].next_multiple_of(group[axis]))
}

fn count(extent: Extent) -> usize {
    extent.into_iter().fold(1, usize::saturating_mul)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::Grouping::{Driver, Exact, Padded};
    use super::*;

    const POCL: Room = Room { is_cpu: true, cores: 2, items: 4096, along: [4096; 3] };
    const NVIDIA: Room = Room { is_cpu: false, cores: 132, items: 256, along: [1024, 1024, 64] };

    fn any_side(random: &mut fastrand::Rng) -> usize {
        let bits = random.u32(0..16);
        random.usize(1..=1 << bits)
    }

    #[test]
    fn usual_sizes_get_the_best_groups() {
        for (room, global, expected) in [
            (NVIDIA, [3840, 2160, 1], Exact([128, 2, 1])),
            (NVIDIA, [3840, 2161, 1], Exact([256, 1, 1])),
            (NVIDIA, [3833, 2153, 1], Padded([128, 2, 1])),
            (NVIDIA, [100_003, 1, 1], Padded([256, 1, 1])),
            (NVIDIA, [3, 20_000, 1], Padded([4, 64, 1])),
            (NVIDIA, [127, 127, 1], Driver),
            (NVIDIA, [i32::MAX as usize, 1, 1], Driver),
            (POCL, [1920, 1080, 1], Exact([128, 8, 1])),
            (POCL, [1913, 1073, 1], Padded([64, 16, 1])),
            (POCL, [20_000, 3, 1], Padded([512, 1, 1])),
            (POCL, [1080, 1, 1], Padded([64, 1, 1])),
            (POCL, [13, 7, 1], Exact([1, 1, 1])),
        ] {
            assert_eq!(room.grouping(global), expected, "{global:?}");
        }
    }

    #[test]
    fn thin_sizes_use_most_of_their_work_items() {
        const LONG: usize = 100_003;
        for room in [POCL, NVIDIA] {
            for thin in 1..=3 {
                for global in [[thin, LONG, 1], [LONG, thin, 1], [3, thin, LONG], [LONG, 1, thin]] {
                    let Padded(group) = room.grouping(global) else { panic!("{global:?}") };
                    assert!(count(padded(global, group)) < 2 * count(global), "{global:?}");
                }
            }
        }
    }

    #[test]
    fn any_group_fits_the_device_and_an_exact_one_divides() {
        let random = &mut fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let items = random.choice([1, 64, 256, 1024]).unwrap();
            let along = random.choice([[1024, 1, 1], [256; 3], [1024, 1024, 64]]).unwrap();
            let room = Room { is_cpu: random.bool(), cores: random.usize(1..65), items, along };
            let dimensions = random.usize(1..=3);
            let global = [0, 1, 2].map(|axis| if axis < dimensions { any_side(random) } else { 1 });
            let grouping = room.grouping(global);
            let (Exact(group) | Padded(group)) = grouping else { continue };
            assert!(group.iter().product::<usize>() <= items);
            assert!((0..3).all(|axis| group[axis] <= along[axis]));
            assert!(group[dimensions..].iter().all(|&size| size == 1), "{global:?} in {group:?}");
            let divides = (0..3).all(|axis| global[axis] % group[axis] == 0);
            assert_eq!(divides, grouping == Exact(group), "{global:?} in {group:?}");
        }
    }

    #[test]
    fn images_of_every_size_share_a_few_groups_on_a_cpu() {
        let random = &mut fastrand::Rng::with_seed(3);
        let groups = (0..20_000).map(|_| {
            let global = [any_side(random), any_side(random), 1];
            let (Exact(group) | Padded(group)) = POCL.grouping(global) else {
                panic!("{global:?}")
            };
            group
        });
        assert_eq!(groups.collect::<HashSet<_>>().len(), 9);
    }
}
