//! Global and local sizes. Pure functions.

use smallvec::SmallVec;

use crate::device::Device;

/// One `clEnqueueNDRangeKernel`. Unused dimensions have size 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Range {
    pub dimensions: usize,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

/// What the compiled kernel allows on one device.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub work_group_size: usize,
    /// From `reqd_work_group_size`.
    pub required_group: Option<[usize; 3]>,
    /// What the kernel declares itself, before any `__local` argument.
    pub local_memory: u64,
}

pub(super) type Sizes = SmallVec<[usize; 3]>;

impl Range {
    /// `groups` work-groups of size `local`, in two dimensions.
    pub fn of_groups(groups: [usize; 2], local: [usize; 2]) -> Self {
        let global = [groups[0] * local[0], groups[1] * local[1], 1];
        Self { dimensions: 2, global, local: Some([local[0], local[1], 1]) }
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
        let mut range = Self { dimensions, global: widen(global), local };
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
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(dimensions: usize, global: [usize; 3], local: Option<[usize; 3]>) -> Range {
        Range { dimensions, global, local }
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
}
