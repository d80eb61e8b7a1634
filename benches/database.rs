//! What one Postgres carries: deliveries, claims behind a backlog, and the dashboard over a long history.

use std::time::Instant;

use axum::body::Bytes;
use futures::future::join_all;
use tercet::{database, queue};

use crate::{
    SECOND, SIZES, median, milliseconds,
    subject::{Kind, Subject},
    support::{
        SECRET,
        crowd::code,
        http,
        servers::{Database, unique},
        service::{ADMIN_TOKEN, Service, variables},
        world::sign,
    },
};

const SENDERS: usize = 128;

/// How often a second so many `senders` at once can do `work`, which is given the sender's number and a count.
async fn rate(senders: usize, work: impl AsyncFn(usize, usize)) -> f64 {
    let began = Instant::now();
    let send = async |sender| {
        let mut done = 0;
        while began.elapsed() < 10 * SECOND {
            work(sender, done).await;
            done += 1;
        }
        done
    };
    join_all((0..senders).map(send)).await.into_iter().sum::<usize>() as f64 / began.elapsed().as_secs_f64()
}

async fn receiver(subject: &Subject) -> (&Database, Service) {
    let database = &subject.database.as_ref().unwrap().0;
    let own = variables(&[("DATABASE_URL", &database.url)]);
    (database, Service::start(&["--role", "receiver"], &[subject.forge.variables(), own].concat()).await)
}

pub async fn deliveries() {
    let subject = Subject::new(Kind::Tercet, 3).await;
    let (database, receiver) = receiver(&subject).await;
    database.execute("create table bare (id text primary key)").await;
    let pool = sqlx::postgres::PgPoolOptions::new().max_connections(SENDERS as u32).test_before_acquire(false);
    let pool = pool.connect(&database.url).await.unwrap();
    let insert = async |_, _| {
        sqlx::query("insert into bare values ($1)").bind(unique("id")).execute(&pool).await.unwrap();
    };
    // Postgres is given its better figure.
    let bare = rate(SENDERS / 4, &insert).await.max(rate(SENDERS, &insert).await);
    pool.close().await;

    // Signed beforehand, so that the sender takes little of the machine.
    let open = |at: usize| subject.forge.open(at % 10, code::change(at as u64, 1, 1)).1.1;
    let bodies =
        Vec::from_iter((0..SENDERS * 25).map(open).map(|body| (sign(SECRET, body.as_bytes()), Bytes::from(body))));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let deliver = async |sender, count| {
        let (signature, body): &(String, Bytes) = &bodies[(count * SENDERS + sender) % bodies.len()];
        let request = client.post(format!("{}/webhooks/github", receiver.url)).header("x-github-event", "pull_request");
        let request = request
            .header("x-github-delivery", unique("id"))
            .header("x-hub-signature-256", format!("sha256={signature}"));
        assert_eq!(request.body(body.clone()).send().await.unwrap().status(), 202);
    };
    let (ours, size) = (rate(SENDERS, deliver).await, bodies[0].1.len() / 1000);
    println!("{ours:.0} deliveries of {size} KB a second; {bare:.0} bare commits; {:.0}%", 100.0 * ours / bare);
}

pub async fn claims() {
    let mut subject = Subject::new(Kind::Tercet, 120).await;
    let url = subject.database.as_ref().unwrap().0.url.clone();
    let pool = database::Database::open(database::parse_url(&url).unwrap()).await.unwrap();
    // Nine in ten are one repository's.
    for (waiting, others) in [(1000, 10), (10_000, 10), (100_000, 1000), (100_000, 10)] {
        let fill = format!(
            "truncate jobs;
             insert into jobs (key, lane, payload, position)
             select n, lane, jsonb_build_object('kind', 'review', 'pull', jsonb_build_object(
                        'repo', jsonb_build_object('forge', 'github', 'name', 'acme/shop-0'), 'number', 1)), 0
             from generate_series(1, {waiting}) n, concat('other-', case n % 10 when 0 then n / 10 % {others} end) lane;
             analyze jobs"
        );
        subject.database.as_ref().unwrap().0.execute(&fill).await;
        let claim = async || milliseconds(async { queue::claim(&pool, 4, true).await.unwrap() }).await;
        println!("{waiting} waiting in {} repositories: {:.2} ms to claim four", others + 1, median(21, claim).await);
    }
    subject.forge.merge(subject.forge.open(0, code::change(0, 1, 1)).0);
    subject.start(&[]).await;
    subject.open(1, SIZES[0]).await;
    let seconds = median(5, async || subject.open(1, SIZES[0]).await.all_reviewed).await;
    println!("Behind that backlog, another repository's review takes {seconds:.2} s");
}

/// 100,000 reviews over 90 days in 500 repositories, each a copy of a real one, with three deliveries and a job.
const HISTORY: &str = "
    create view history as select n, 'github:acme/shop-' || n % 500 as repository,
        'github:acme/shop-' || n % 500 || '#' || n as pull, now() - (100000 - n) * interval '77 seconds' as at
        from generate_series(1, 100000) n;
    insert into reviews (repository, pull, finished_at, outcome, report)
        select repository, pull, at, (array['clean', 'clean', 'findings', 'clean', 'findings', 'clean', 'incomplete'])[1 + n % 7],
               (select report from reviews) from history;
    insert into deliveries select 'github', n || '-' || copy, at, 'pull_request.synchronize', pull, 'review queued'
        from history, generate_series(1, 3) copy;
    insert into jobs (key, lane, payload, position, state, run_at)
        select pull, repository, '{}', 0, case n % 500 when 0 then 'dead' else 'done' end, at from history on conflict do nothing;
    insert into repository_days select at::date, repository, count(*), sum(n), sum(n) / 2, sum(n) / 20 from history
        group by 1, 2 on conflict do nothing;
    insert into token_spending select day, 'repository ' || repository, input_tokens + output_tokens from repository_days
        on conflict do nothing;
    insert into outcome_days select at::date, 'skill-' || n % 5, 'rule-' || n % 40, (array['fixed', 'dismissed', 'ignored'])[1 + n % 3],
        count(*) from history group by 1, 2, 3, 4;
    analyze";

pub async fn dashboard() {
    let mut subject = Subject::new(Kind::Tercet, 120).await;
    subject.start(&[]).await;
    subject.open(1, SIZES[1]).await;
    subject.database.as_ref().unwrap().0.settle().await;
    subject.stop();
    let ((database, service), client) = (receiver(&subject).await, http());
    database.execute(HISTORY).await;
    let searches = ["acme", "acme/shop-7", "nobody"].map(|words| format!("/deliveries?q={words}"));
    let pages =
        ["/", "/jobs", "/deliveries", "/pull?key=github:acme/shop-7%237", "/reviews/50000", "/costs", "/findings"];
    for page in pages.into_iter().chain(searches.iter().map(String::as_str)) {
        let fetch = async || {
            let response =
                client.get(format!("{}{page}", service.admin_url)).bearer_auth(ADMIN_TOKEN).send().await.unwrap();
            response.error_for_status().unwrap().bytes().await.unwrap()
        };
        println!("{page}: {:.0} ms", median(9, async || milliseconds(fetch()).await).await);
    }
}
