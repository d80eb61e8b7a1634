//! Processes by id: what Linux says of them, and signals.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

pub fn signal(id: u32, signal: Signal) {
    kill(Pid::from_raw(id as i32), signal).unwrap();
}

pub fn read(id: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default()
}

/// It, and then its descendants.
pub fn family(id: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    let children: String = threads.map(|it| read(id, &format!("task/{}/children", it.file_name().display()))).collect();
    std::iter::once(id).chain(children.split_whitespace().flat_map(|child| family(child.parse().unwrap()))).collect()
}

pub fn megabytes(id: u32, file: &str, field: &str) -> f64 {
    let kilobytes = |line: &str| line.strip_prefix(field)?.trim().trim_end_matches(" kB").parse::<f64>().ok();
    read(id, file).lines().find_map(kilobytes).unwrap_or(0.0) / 1024.0
}

/// In MB.
pub fn peak_memory(id: u32) -> f64 {
    megabytes(id, "status", "VmHWM:")
}
