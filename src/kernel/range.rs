//! Global and local sizes. Pure functions.

use smallvec::{SmallVec, smallvec};

use super::entry::Limits;
use crate::device::{Device, DeviceKind};

/// One `clEnqueueNDRangeKernel`. Unused dimensions have size 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Range {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

pub(super) type Sizes = SmallVec<[usize; 3]>;
pub(super) type Ranges = SmallVec<[Range; 6]>;

/// Good work-groups, best first, as width and height.
const GPU_GROUPS: &[[usize; 2]] = &[[64, 4], [32, 8], [128, 2], [256, 1], [128, 1]];
const CPU_GROUPS: &[[usize; 2]] = &[[128, CPU_ROWS], [64, CPU_ROWS], [128, 1], [64, 1]];
/// A CPU device spends as long on starting a group as on a hundred light work-items.
const CPU_ROWS: usize = 8;

/// Below this, a second launch costs a GPU more than poor work-groups do.
const ITEMS_WORTH_A_SPLIT: usize = 1 << 16;

impl Range {
    /// `groups` work-groups of size `local`, in two dimensions.
    pub fn of_groups(groups: [usize; 2], local: [usize; 2]) -> Self {
        let global = [groups[0] * local[0], groups[1] * local[1], 1];
        Self { dimensions: 2, offset: [0; 3], global, local: Some([local[0], local[1], 1]) }
    }

    /// Checks a caller's sizes against each other, the kernel and the device.
    pub(super) fn new(
        global: &[usize],
        local: Option<&[usize]>,
        round_up: bool,
        limits: &Limits,
        device: &Device,
    ) -> Result<Self, String> {
        let dimensions = global.len();
        if !(1..=3).contains(&dimensions) || global.contains(&0) {
            return Err(format!("the global size {global:?} must be 1 to 3 positive numbers"));
        }
        if let Some(local) = local.filter(|local| local.len() != dimensions || local.contains(&0)) {
            return Err(format!(
                "the local size {local:?} must be positive and as long as the global size {global:?}"
            ));
        }
        let widen = |sizes: &[usize]| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let local = match (local.map(widen), limits.required_group) {
            (Some(given), Some(required)) if given != required => {
                return Err(format!("it requires a work-group of {required:?}, given {given:?}"));
            }
            (_, Some(required)) if required[dimensions..].iter().any(|&size| size > 1) => {
                return Err(format!(
                    "it requires a work-group of {required:?}, which has more dimensions than the \
                     global size {global:?}"
                ));
            }
            (given, required) => given.or(required),
        };
        let mut range = Self { dimensions, offset: [0; 3], global: widen(global), local };
        if round_up {
            range.round_up_as_opencv();
        }
        if range.global.iter().any(|&size| size > i32::MAX as usize) {
            return Err(format!("the global size {global:?} is past the limit of 2147483647"));
        }
        range.check_group(device)?;
        Ok(range)
    }

    fn round_up_as_opencv(&mut self) {
        let default = [[64, 1, 1], [256, 8, 1], [8, 4, 4]][self.dimensions - 1];
        for (size, multiple) in self.global.iter_mut().zip(self.local.unwrap_or(default)) {
            if *size > 1 || self.local.is_some() {
                *size = size.checked_next_multiple_of(multiple).unwrap_or(usize::MAX);
            }
        }
    }

    fn check_group(&self, device: &Device) -> Result<(), String> {
        let Some(group) = self.local else { return Ok(()) };
        let (global, local) = (&self.global[..self.dimensions], &group[..self.dimensions]);
        let (most, most_along) = (device.max_work_group_size, &device.max_work_item_sizes);
        if group.into_iter().fold(1, usize::saturating_mul) > most
            || group.iter().zip(most_along).any(|(size, most)| size > most)
        {
            return Err(format!(
                "the work-group {local:?} is past the device's limits of {most} in all and \
                 {most_along:?} along each dimension"
            ));
        }
        if self.global.iter().zip(group).any(|(global, local)| global % local != 0) {
            return Err(format!(
                "the global size {global:?} is not a multiple of the work-group {local:?}; \
                 call round_up() if the kernel guards its edges"
            ));
        }
        Ok(())
    }

    /// Picks work-groups for a kernel that sees nothing but its global id.
    ///
    /// Left to itself a driver needs a group that divides the size: at a prime width a GPU runs
    /// nearly empty groups, and PoCL compiles again for each new shape. So the bulk runs in a good
    /// group, and any columns and rows left over run in further launches. A group has at `most` so
    /// many work-items, and rows.
    pub(super) fn split(self, most: [usize; 2], kind: DeviceKind) -> Ranges {
        let [width, height, depth] = self.global;
        let bulk = height / CPU_ROWS * CPU_ROWS;
        let rows =
            |first, count| Self { offset: [0, first, 0], global: [width, count, depth], ..self };
        if kind != DeviceKind::Cpu || bulk == 0 || bulk == height {
            return self.split_columns(most, kind);
        }
        let parts = [rows(0, bulk), rows(bulk, height - bulk)];
        parts.into_iter().flat_map(|part| part.split_columns(most, kind)).collect()
    }

    fn split_columns(self, most: [usize; 2], kind: DeviceKind) -> Ranges {
        let [width, height, depth] = self.global;
        let is_cpu = kind == DeviceKind::Cpu;
        let fits = |[x, y]: &[usize; 2]| {
            x * y <= most[0] && *y <= most[1] && *x <= width && height % y == 0
        };
        let mut groups = if is_cpu { CPU_GROUPS } else { GPU_GROUPS }.iter().copied().filter(fits);
        let columns = |first: usize, count: usize, group: Option<[usize; 2]>| Self {
            offset: [first, self.offset[1], 0],
            global: [count, height, depth],
            local: group.map(|[x, y]| [x, y, 1]),
            ..self
        };
        if let Some(group) = groups.clone().find(|[x, _]| width % x == 0) {
            return smallvec![columns(0, width, Some(group))];
        }
        let is_large = width.saturating_mul(height).saturating_mul(depth) >= ITEMS_WORTH_A_SPLIT;
        let narrow = |x| [[x, CPU_ROWS], [x, 1]].into_iter().find(fits);
        let shapes: &[_] = match is_cpu {
            true => &[groups.next(), narrow(16), narrow(1)],
            false => &[groups.next().filter(|_| is_large)],
        };
        let (mut parts, mut first) = (Ranges::new(), 0);
        for group in shapes.iter().flatten() {
            let count = (width - first) / group[0] * group[0];
            parts.extend((count > 0).then(|| columns(first, count, Some(*group))));
            first += count;
        }
        parts.extend((first < width).then(|| columns(first, width - first, None)));
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(dimensions: usize, global: [usize; 3], local: Option<[usize; 3]>) -> Range {
        Range { dimensions, offset: [0; 3], global, local }
    }

    #[test]
    fn rounding_follows_opencv() {
        for (mut given, rounded) in [
            (range(1, [65, 1, 1], None), [128, 1, 1]),
            (range(2, [300, 9, 1], None), [512, 16, 1]),
            (range(2, [1, 9, 1], None), [1, 16, 1]),
            (range(3, [9, 5, 2], None), [16, 8, 4]),
            (range(2, [1, 9, 1], Some([16, 4, 1])), [16, 12, 1]),
        ] {
            given.round_up_as_opencv();
            assert_eq!(given.global, rounded);
        }
    }

    #[test]
    fn a_split_covers_each_item_once_in_whole_groups() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let global = [random.usize(1..3000), random.usize(1..3000), 1];
            let kind = random.choice([DeviceKind::Cpu, DeviceKind::Gpu]).unwrap();
            let most = random.choice([[1, 1], [64, 64], [256, 256], [1024, 1]]).unwrap();
            let mut next = [0; 3];
            for part in range(2, global, None).split(most, kind) {
                assert_eq!(part.offset, next);
                let [x, y, _] = part.local.unwrap_or([1; 3]);
                assert!(part.global[0] > 0 && x * y <= most[0] && y <= most[1]);
                assert_eq!((part.global[0] % x, part.global[1] % y), (0, 0));
                next[0] += part.global[0];
                if next[0] == global[0] {
                    next = [0, next[1] + part.global[1], 0];
                }
            }
            assert_eq!(next, [0, global[1], 0]);
        }
    }
}
