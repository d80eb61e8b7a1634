//! The private Postgres's folder, and the commands that run in it.

use std::{
    fs::{DirBuilder, File},
    io::{Seek, SeekFrom},
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::fs::{DirBuilderExt, MetadataExt, chown},
    },
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, bail};
use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    unistd::{Uid, User},
};
use sqlx::postgres::PgConnectOptions;
use tokio::process::{Child, Command};

use super::{locks, programs};

const PORT: u16 = 5432;
const ACCOUNT: &str = "tercet";
const DATA_LOCK: &str = "data/postmaster.pid";
const UNFINISHED: &str = "data.new";

pub struct Cluster {
    /// As people know it.
    pub folder: PathBuf,
    /// The same folder, as Postgres is told it. On Linux this goes through `handle`, because Postgres may run as an
    /// account that cannot enter the folders above, and because a socket's path is limited to about 100 bytes.
    route: PathBuf,
    handle: File,
    programs: PathBuf,
    /// Postgres refuses to run as root, so root runs it as this user and group.
    account: Option<(u32, u32)>,
}

impl Cluster {
    pub fn open(folder: PathBuf) -> anyhow::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let handle = File::open(&folder)?;
        let account = Uid::effective().is_root().then(|| unprivileged_account(&folder)).transpose()?;
        let route = match cfg!(target_os = "linux") {
            true => format!("/proc/self/fd/{}", handle.as_raw_fd()).into(),
            false => std::path::absolute(&folder)?,
        };
        let version = std::fs::read_to_string(folder.join("data/PG_VERSION")).ok();
        Ok(Self { programs: programs::find(version.as_deref().map(str::trim))?, folder, route, handle, account })
    }

    /// Only through a socket in a folder that no other account can enter, so it needs no password.
    pub fn connect_options(&self) -> PgConnectOptions {
        let options = PgConnectOptions::new_without_pgpass().socket(&self.route).port(PORT);
        options.ssl_mode(sqlx::postgres::PgSslMode::Disable).username(ACCOUNT).database("postgres")
    }

    /// It is made beside its place and then moved there, so an interrupted start leaves nothing half-made.
    pub async fn create_if_missing(&self) -> anyhow::Result<()> {
        if self.folder.join("data").exists() {
            return Ok(());
        }
        for entry in self.folder.read_dir()?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
                let _ = std::fs::remove_dir_all(entry.path());
            }
        }
        // A name of its own, since an interrupted initdb removes its folder as it ends.
        let fresh = format!("{UNFINISHED}.{:08x}", fastrand::u32(..));
        let mut initdb = self.command("initdb");
        initdb.arg("-D").arg(self.route.join(&fresh));
        initdb.args(["-U", ACCOUNT, "-A", "trust", "-E", "UTF8", "--no-locale"]);
        let output = initdb.output().await.context("cannot run initdb")?;
        if !output.status.success() {
            bail!("initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        std::fs::rename(self.folder.join(fresh), self.folder.join("data"))?;
        Ok(self.handle.sync_all()?)
    }

    pub fn spawn(&self) -> anyhow::Result<Child> {
        let log = self.open_log()?;
        let mut postgres = self.command("postgres");
        postgres.arg("-D").arg(self.route.join("data")).arg("-k").arg(&self.route).args([
            "-h",
            "",
            "-p",
            &PORT.to_string(),
        ]);
        postgres.args(["-c", "fsync=on", "-c", "synchronous_commit=on", "-c", "shared_buffers=32MB"]);
        postgres.args(["-c", "log_checkpoints=off", "-c", "log_min_error_statement=panic"]);
        postgres.stdout(Stdio::null()).stderr(log).spawn().context("cannot run postgres")
    }

    pub fn log_path(&self) -> PathBuf {
        self.folder.join("postgres.log")
    }

    /// Reading from it gives what is written from now on.
    pub fn open_log(&self) -> std::io::Result<File> {
        let mut log = File::options().create(true).append(true).read(true).open(self.log_path())?;
        log.seek(SeekFrom::End(0))?;
        Ok(log)
    }

    /// The process that the data folder names as its server.
    pub fn server_id(&self) -> Option<i32> {
        locks::holder(&self.folder.join(DATA_LOCK))
    }

    pub fn release_stale_locks(&self) {
        for lock in [DATA_LOCK, &format!(".s.PGSQL.{PORT}.lock")] {
            // If this fails, Postgres says what is in its way.
            let _ = locks::release_if_stale(&self.folder.join(lock), &self.folder.join("data"));
        }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        // In its own group, so that Ctrl-C reaches tercet alone, which drains before it stops the database.
        command.env_clear().env("LC_ALL", "C").current_dir("/").stdin(Stdio::null()).process_group(0);
        if let Some((user, group)) = self.account {
            command.uid(user).gid(group);
        }
        let handle = self.handle.as_raw_fd();
        // SAFETY: both calls are async-signal-safe, and `self.handle` keeps the descriptor open past the spawn.
        unsafe {
            command.pre_exec(move || {
                // If tercet is killed, Postgres shuts down cleanly rather than being left behind.
                #[cfg(target_os = "linux")]
                nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGINT)?;
                Ok(fcntl(BorrowedFd::borrow_raw(handle), FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)
            });
        }
        command
    }
}

fn unprivileged_account(folder: &Path) -> anyhow::Result<(u32, u32)> {
    let facts = folder.metadata()?;
    if facts.uid() != 0 {
        return Ok((facts.uid(), facts.gid()));
    }
    let user = ["postgres", "nobody"].iter().find_map(|name| User::from_name(name).ok()?);
    let user = user.context("Postgres cannot run as root, and there is no `postgres` or `nobody` account")?;
    chown(folder, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
    Ok((user.uid.as_raw(), user.gid.as_raw()))
}
