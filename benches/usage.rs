//! What a process and its descendants use.

use crate::support::process::{family, megabytes, read};

/// In milliseconds, ended descendants included.
pub fn cpu(id: u32) -> f64 {
    let ticks = |id| {
        let stat = read(id, "stat");
        let fields = stat.rsplit_once(") ").unwrap_or_default().1.split(' ');
        fields.skip(11).take(4).map(|field| field.parse::<f64>().unwrap()).sum::<f64>()
    };
    10.0 * family(id).into_iter().map(ticks).sum::<f64>()
}

/// Proportional set size, in MB.
pub fn memory(id: u32) -> f64 {
    family(id).into_iter().map(|id| megabytes(id, "smaps_rollup", "Pss:")).sum()
}
