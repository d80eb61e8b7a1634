//! Finds the installed Postgres programs.

use std::path::{Path, PathBuf};

use anyhow::bail;

/// Folders that hold one folder for each installed version. Debian keeps these off `PATH`.
const VERSIONED: [&str; 4] = ["/usr/lib/postgresql", "/usr", "/opt/homebrew/opt", "/usr/local/opt"];
const INSTALL: &str = "`apt install postgresql`, `dnf install postgresql-server` or `brew install postgresql`";

/// The folder of `initdb` and `postgres`: of major version `needed` if there is data already, else the newest.
pub fn find(needed: Option<&str>) -> anyhow::Result<PathBuf> {
    let on_path = std::env::var_os("PATH").map(|path| std::env::split_paths(&path).collect::<Vec<_>>());
    let versioned =
        VERSIONED.iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path().join("bin"));
    let folders = on_path.into_iter().flatten().chain(versioned);
    let installed =
        folders.filter(|folder| folder.join("initdb").exists()).filter_map(|f| Some((major_version(&f)?, f)));
    let found = installed.filter(|(major, _)| needed.is_none_or(|needed| needed == major.to_string())).max();
    match (found, needed) {
        (Some((_, folder)), _) => Ok(folder),
        (None, Some(needed)) => {
            bail!("the data folder holds a Postgres {needed} database; install that version's server")
        }
        (None, None) => bail!("DATABASE_URL is not set and Postgres is not installed; set it, or run {INSTALL}"),
    }
}

fn major_version(folder: &Path) -> Option<u32> {
    let output = std::process::Command::new(folder.join("postgres")).arg("--version").output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}
