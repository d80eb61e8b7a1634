//! Serves a listener, with bounds on what a slow or silent client can hold.

use std::{collections::BTreeMap, time::Duration};

use axum::Router;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{net::TcpListener, task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;

const MOST_CONNECTIONS: usize = 1000;
/// With no room, the oldest connection is told to close once it has had this long, which is ample for a delivery.
/// A request that is under way then has as long again.
const FAIR_TIME: Duration = Duration::from_secs(2);
/// It also ends an idle connection, so it is longer than the minute for which proxies usually keep one.
const HEADER_TIME: Duration = Duration::from_secs(75);
/// Also the most that a request's headers may take.
const BUFFER_BYTES: usize = 64 << 10;

/// Until `closing`, and then until the requests under way have been answered.
pub async fn serve(listener: TcpListener, routes: Router, closing: CancellationToken) {
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME).max_buf_size(BUFFER_BYTES);
    let (mut connections, mut by_age) = (JoinSet::new(), BTreeMap::<u64, (Instant, CancellationToken)>::new());
    for number in 0.. {
        let Some(accepted) = closing.run_until_cancelled(listener.accept()).await else { break };
        while let Some(ended) = connections.try_join_next() {
            ended.ok().map(|number| by_age.remove(&number));
        }
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection")) else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        while by_age.len() >= MOST_CONNECTIONS
            && let Some((_, (opened, _))) = by_age.first_key_value()
        {
            match tokio::time::timeout_at(*opened + FAIR_TIME, connections.join_next()).await {
                Ok(ended) => drop(ended.and_then(Result::ok).map(|number| by_age.remove(&number))),
                Err(_) => by_age.pop_first().into_iter().for_each(|(_, (_, oldest))| oldest.cancel()),
            }
        }
        let connection = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
        let (leave, closing) = (closing.child_token(), closing.clone());
        by_age.insert(number, (Instant::now(), leave.clone()));
        connections.spawn(async move {
            let mut connection = std::pin::pin!(connection);
            if leave.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = tokio::time::timeout(if closing.is_cancelled() { HEADER_TIME } else { FAIR_TIME }, connection)
                    .await;
            }
            number
        });
    }
    drop(listener);
    while connections.join_next().await.is_some() {}
}
