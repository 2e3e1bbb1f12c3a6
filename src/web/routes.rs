//! All that is served, behind the gate.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, Request, State};
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use reveille_api::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::gate::Denial;
use super::{Web, api, assets, views};
use crate::fleet::Fleet;

pub(super) type Shared = State<Arc<Web>>;
pub(super) type Answer<T> = Result<T, Refused>;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) struct Refused(Error);

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = match self.0.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Refused => StatusCode::CONFLICT,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(json!({"error": self.0.message}))).into_response()
    }
}

/// The parameters after `?`. Unlike axum's own, a mistake in them is refused like any other.
pub(super) struct Params<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let read = axum::extract::Query::try_from_uri(&parts.uri).map_err(|rejection| {
            let why = std::error::Error::source(&rejection).map(ToString::to_string);
            Error::invalid(format!("the address has a mistake in {}", why.unwrap_or_default()))
        });
        Ok(Self(read?.0))
    }
}

pub(super) fn all(web: Arc<Web>) -> Router {
    Router::new()
        .route("/", get(async || assets::shell()))
        .route("/assets/{digest}/{name}", get(assets::file))
        .merge(api::routes())
        .nest("/view", views::routes())
        .layer(DefaultBodyLimit::max(reveille_core::limits::TASK_BYTES * 8))
        .layer(middleware::from_fn_with_state(web.clone(), guard))
        .with_state(web)
}

/// A browser sends no token as it follows a link. It is given the page's own files, which hold
/// nothing of the fleet, and those send the token that it has kept.
async fn guard(State(web): Shared, request: Request, next: Next) -> Response {
    let (path, accepted) = (request.uri().path(), request.headers().get(ACCEPT));
    let wants_page =
        path == "/" && accepted.is_some_and(|types| types.as_bytes().starts_with(b"text/html"));
    let mut response = match web.gate.check(&request) {
        Ok(()) => next.run(request).await,
        Err(Denial::WrongToken) if path.starts_with("/assets/") => next.run(request).await,
        Err(Denial::WrongToken) if wants_page => {
            (StatusCode::UNAUTHORIZED, assets::shell()).into_response()
        }
        Err(denial) => {
            (denial.status(), Json(json!({"error": denial.to_string()}))).into_response()
        }
    };
    let headers = [
        (CACHE_CONTROL, "no-store"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub(super) async fn with_fleet<T: Send + 'static>(
    State(web): Shared,
    call: impl FnOnce(&mut Fleet) -> Result<T, Error> + Send + 'static,
) -> Answer<T> {
    let called = tokio::task::spawn_blocking(move || call(&mut web.fleet.again()));
    Ok(called.await.map_err(Error::unavailable)??)
}
