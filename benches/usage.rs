//! What a process and its descendants use.

use crate::support::process::{megabytes, read};

/// It, and then its descendants.
fn family(id: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let children: String = threads.map(|it| read(id, &format!("task/{}/children", it.file_name().display()))).collect();
    std::iter::once(id).chain(children.split_whitespace().flat_map(|child| family(child.parse().unwrap()))).collect()
}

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
