//! `/mcp`: Streamable HTTP, behind the admin token.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header::WWW_AUTHENTICATE},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use rmcp::transport::{
    StreamableHttpServerConfig, StreamableHttpService, streamable_http_server::session::local::LocalSessionManager,
};

use super::Service;
use crate::mcp::{Backend, MAX_REQUEST_BYTES};

/// `Host` and `Origin` must name one of the admin port's own hosts, which keeps other sites' pages out.
pub fn routes(service: &Arc<Service>, backend: Arc<Backend>) -> Router<Arc<Service>> {
    let origins = |host: &String| {
        let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        ["http", "https"].map(|scheme| format!("{scheme}://{host}:*"))
    };
    let config = StreamableHttpServerConfig::default()
        .with_allowed_hosts(&service.admin_hosts)
        .with_allowed_origins(service.admin_hosts.iter().flat_map(origins))
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
        .with_cancellation_token(service.closing.child_token());
    let mcp =
        StreamableHttpService::new(move || Ok(backend.session()), Arc::new(LocalSessionManager::default()), config);
    Router::new().route_service("/mcp", mcp).route_layer(middleware::from_fn_with_state(service.clone(), demand_token))
}

async fn demand_token(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    if service.admin_token.is_borne_by(request.headers()) {
        return next.run(request).await;
    }
    (
        StatusCode::UNAUTHORIZED,
        [(WWW_AUTHENTICATE, "Bearer")],
        "send the admin token as `Authorization: Bearer TOKEN`\n",
    )
        .into_response()
}
