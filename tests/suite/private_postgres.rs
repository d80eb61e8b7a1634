//! The Postgres that `tercet serve` runs when it is given none.

use std::{
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use nix::sys::signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::support::{
    SECRET, assert_has, assert_lacks, eventually,
    process::{self, signal},
    service::{Service, Variables, run, variables},
    world::{delivery, status},
};

struct Home {
    _folder: tempfile::TempDir,
    postgres: PathBuf,
    settings: Variables,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Too long for a socket's path, and closed to the account that root runs Postgres as.
        let data = folder.path().join("a long name ".repeat(10)).join("data");
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o700)).unwrap();
        let settings = variables(&[
            ("TERCET_DATA_DIR", data.to_str().unwrap()),
            ("TERCET_LISTEN", "127.0.0.1:0"),
            ("TERCET_ADMIN_LISTEN", "127.0.0.1:0"),
        ]);
        Self { _folder: folder, postgres: data.join("postgres"), settings }
    }

    async fn serve(&self) -> Service {
        let forge = variables(&[
            ("TERCET_GITHUB_URL", "http://127.0.0.1:1"),
            ("TERCET_GITHUB_TOKEN", "token"),
            ("TERCET_GITHUB_WEBHOOK_SECRET", SECRET),
        ]);
        Service::start(&[], &[self.settings.clone(), forge].concat()).await
    }

    async fn refusal(&self) -> String {
        run(Path::new("/"), &["serve"], &self.settings).await.stderr
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.postgres.join(file)).unwrap()
    }

    fn server(&self) -> u32 {
        self.read("data/postmaster.pid").lines().next().unwrap().parse().unwrap()
    }

    /// Stops cleanly, so that nothing writes to the folder while it is removed.
    async fn end(&self, mut service: Service) {
        service.signal(SIGTERM);
        assert_eq!((service.exit_status().await, self.postgres.join("data/postmaster.pid").exists()), (Some(0), false));
    }
}

async fn ping(service: &Service, id: &str) -> String {
    let answer = async || {
        let response = delivery(service, "ping", id, "{}").send().await.unwrap();
        if response.status().is_success() { response.text().await.ok() } else { None }
    };
    eventually("an answer", answer).await
}

#[tokio::test]
async fn it_keeps_what_was_acknowledged_through_every_kind_of_end() {
    let home = Home::new();
    let half_made = home.postgres.join("data.new.0");
    std::fs::create_dir_all(&half_made).unwrap();
    let service = Service::start(&[], &home.settings).await;
    assert!(!half_made.exists());
    service.logged("no forge is set up").await;
    assert_has(&home.refusal().await, "another tercet is using it");

    drop(service);
    let service = home.serve().await;
    assert_has(&ping(&service, "first").await, "ignored");

    signal(home.server(), SIGKILL);
    service.logged("starting it again").await;
    assert_has(&ping(&service, "first").await, "duplicate");

    assert_eq!(status(delivery(&service, "ping", "second", "{}")).await, 200);
    signal(home.server(), SIGKILL);
    drop(service);
    let service = home.serve().await;
    assert_has(&ping(&service, "second").await, "duplicate");
    home.end(service).await;
}

#[tokio::test]
async fn a_restart_waits_for_the_earlier_server_whatever_that_one_logs() {
    let home = Home::new();
    let service = home.serve().await;
    assert_has(&ping(&service, "first").await, "ignored");
    let family = process::family(home.server());
    let checkpointer = family.into_iter().find(|id| process::read(*id, "cmdline").contains("checkpointer")).unwrap();
    signal(checkpointer, SIGSTOP);
    drop(service);

    let folder = std::fs::File::open(&home.postgres).unwrap();
    let socket = format!("/proc/self/fd/{}", folder.as_raw_fd());
    let client = sqlx::postgres::PgConnectOptions::new_without_pgpass().socket(socket).port(5432).username("tercet");
    let linger = async {
        let _resumed = Resume(checkpointer);
        // Each client that it turns away is a FATAL in the log that both servers write.
        let tried_often = async || {
            futures::future::join_all((0..8).map(|_| sqlx::ConnectOptions::connect(&client))).await;
            (home.read("postgres.log").matches("already exists").count() >= 8).then_some(())
        };
        eventually("eight tries", tried_often).await
    };
    let (service, ()) = tokio::join!(home.serve(), linger);
    assert_has(&home.read("postgres.log"), "is shutting down");
    assert_has(&ping(&service, "first").await, "duplicate");
    home.end(service).await;
}

/// Lets a stopped process go on, even if the test fails.
struct Resume(u32);

impl Drop for Resume {
    fn drop(&mut self) {
        signal(self.0, SIGCONT);
    }
}

#[tokio::test]
async fn it_starts_after_a_power_cut_whatever_became_of_its_locks() {
    let home = Home::new();
    let mut service = home.serve().await;
    assert_has(&ping(&service, "first").await, "ignored");
    let mut other = tokio::process::Command::new("sleep");
    let mut other = other.arg("600").uid(home.postgres.metadata().unwrap().uid()).kill_on_drop(true).spawn().unwrap();
    let [data_lock, socket_lock] = ["data/postmaster.pid", ".s.PGSQL.5432.lock"].map(|it| home.postgres.join(it));
    let reuse_id = |lock: &Path| {
        let text = std::fs::read_to_string(lock).unwrap();
        std::fs::write(lock, format!("{}\n{}", other.id().unwrap(), text.split_once('\n').unwrap().1)).unwrap();
    };
    let empty = |lock: &Path| std::fs::write(lock, "").unwrap();
    let delete = |lock: &Path| std::fs::remove_file(lock).unwrap();
    type Fate<'a> = &'a dyn Fn(&Path);
    let fates: [[Fate<'_>; 2]; 3] = [[&reuse_id, &reuse_id], [&empty, &empty], [&delete, &reuse_id]];
    for [of_data_lock, of_socket_lock] in fates {
        // Frozen, so that it starts no new server.
        service.signal(SIGSTOP);
        signal(home.server(), SIGKILL);
        drop(service);
        of_data_lock(&data_lock);
        of_socket_lock(&socket_lock);
        service = home.serve().await;
        assert_has(&ping(&service, "first").await, "duplicate");
    }
    assert!(other.try_wait().unwrap().is_none(), "the other program is left alone");
    home.end(service).await;
}

#[tokio::test]
async fn a_server_that_cannot_start_is_reported_with_todays_cause() {
    let home = Home::new();
    home.end(home.serve().await).await;
    std::fs::write(home.postgres.join("data/pg_hba.conf"), "local all all reject\n").unwrap();
    assert_has(&home.refusal().await, "does not let tercet in: error returned from database: pg_hba.conf rejects");

    let settings = home.postgres.join("data/postgresql.conf");
    std::fs::write(&settings, "no such setting").unwrap();
    assert_has(&home.refusal().await, "contains errors");

    std::fs::remove_file(&settings).unwrap();
    let refusal = home.refusal().await;
    assert_has(&refusal, "could not access the server configuration file");
    assert_lacks(&refusal, "contains errors");
}
