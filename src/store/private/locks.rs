//! The lock files that a Postgres leaves behind when it is killed, or the power fails.

use std::{
    fs::File,
    io::{Result, Write},
    os::unix::fs::MetadataExt,
    path::Path,
    time::Duration,
};

/// A server that is starting fills in its lock at once.
const FILLING_IN: Duration = Duration::from_secs(2);

pub fn holder(lock: &Path) -> Option<i32> {
    std::fs::read_to_string(lock).ok()?.lines().next()?.parse().ok()
}

/// Postgres takes over a lock only if no process has its holder's id, and never an empty one.
pub fn release_if_stale(lock: &Path, data: &Path) -> Result<()> {
    let text = std::fs::read_to_string(lock)?;
    match text.split_once('\n') {
        // Only the id goes: the rest lets Postgres look for that server's surviving children. No id is longer than
        // this one, so the file needs no emptying first.
        Some((id, rest)) if is_not_the_server(id, data) => {
            File::options().write(true).open(lock)?.write_all(format!("{}\n{rest}", i32::MAX).as_bytes())
        }
        None if !lock.metadata()?.modified()?.elapsed().is_ok_and(|age| age < FILLING_IN) => std::fs::remove_file(lock),
        _ => Ok(()),
    }
}

/// Whether the process is a killed server that nobody has reaped, as in a container with no init, or has come by the
/// id since. A server works in its data folder, though not every account may see that.
fn is_not_the_server(id: &str, data: &Path) -> bool {
    let process = Path::new("/proc").join(id);
    let identity = |path: &Path| path.metadata().ok().map(|facts| (facts.dev(), facts.ino()));
    let is_no_postgres = |status: String| status.contains("State:\tZ") || !status.starts_with("Name:\tpost");
    std::fs::read_to_string(process.join("status")).is_ok_and(is_no_postgres)
        || identity(&process.join("cwd")).is_some_and(|folder| Some(folder) != identity(data))
}
