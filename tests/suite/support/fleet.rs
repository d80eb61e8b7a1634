//! Replicas of the service on a Postgres of their own, with a crowded forge and a scripted model.

use std::{sync::Mutex, time::Duration};

use super::{
    crowd::{Crowd, Event},
    eventually, http,
    model::Model,
    servers::{Database, Server, unique},
    service::{Service, Variables, variables},
    world::signed,
};

pub struct Fleet {
    pub forge: Crowd,
    pub database: Database,
    pub replicas: Mutex<Vec<Service>>,
    pub variables: Variables,
    pub postgres: Server,
    client: reqwest::Client,
}

impl Fleet {
    /// Postgres has `fsync` on.
    pub async fn new(replicas: usize, forge: Crowd, model: Model, settings: &[(&str, &str)]) -> Self {
        let postgres = Server::start("postgres", &[]);
        let database = Database::on(&postgres).await;
        let own = variables(&[("DATABASE_URL", &database.url)]);
        let variables = [forge.variables(), model.forgetful().variables(), own, variables(settings)].concat();
        // All at once, so that they contend for the migrations.
        let replicas = futures::future::join_all((0..replicas).map(|_| Service::start(&[], &variables))).await.into();
        let fleet = Self { forge, database, replicas, variables, postgres, client: http() };
        for ping in fleet.forge.pings() {
            assert!(fleet.deliver(0, ping).await);
        }
        fleet
    }

    pub fn replica<T>(&self, at: usize, look: impl FnOnce(&mut Service) -> T) -> T {
        let mut replicas = self.replicas.lock().unwrap();
        let count = replicas.len();
        look(&mut replicas[at % count])
    }

    /// As a forge does it: once, and with little patience. Says whether it was taken.
    pub async fn deliver(&self, replica: usize, (event, payload): Event) -> bool {
        let request = self.client.post(self.replica(replica, |it| format!("{}/webhooks/github", it.url)));
        let sent = signed(request, event, &unique("delivery"), payload.into()).timeout(Duration::from_secs(10)).send();
        sent.await.is_ok_and(|response| response.status().is_success())
    }

    pub async fn replace(&self, replica: usize) {
        // Recovery on a busy disk can outlast a starting replica's patience.
        eventually("Postgres", async || self.count("jobs").await).await;
        let new = Service::start(&[], &self.variables).await;
        self.replica(replica, |old| *old = new);
    }

    /// `None` while the database is away.
    pub async fn count(&self, rows: &str) -> Option<u64> {
        self.database.try_column(&format!("select count(*) from {rows}")).await.ok()?[0].parse().ok()
    }
}
