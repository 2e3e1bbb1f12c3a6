//! Who may make a request: one with the token, under a name of ours, and from no other site.

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{Request, StatusCode};
use reveille_api::Home;

use crate::exit::Result;

const LOOPBACK_NAMES: [&str; 2] = ["localhost", "[::1]"];

pub(super) struct Gate {
    /// It is kept, so that a bookmark or Prometheus outlasts a restart.
    pub(super) token: String,
    hosts: Vec<String>,
}

impl Gate {
    pub(super) fn new(home: &Home, hosts: Vec<String>) -> Result<Self> {
        home.create()?;
        let path = home.path().join("web.token");
        let kept = std::fs::read_to_string(&path)
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|token| token.len() >= 32);
        let token = kept.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        reveille_os::replace_file(&path, token.as_bytes())?;
        Ok(Self { token, hosts })
    }

    pub(super) fn check<B>(
        &self,
        request: &Request<B>,
    ) -> std::result::Result<(), (StatusCode, &'static str)> {
        let header =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        // A foreign name that resolves to loopback would make that site this page's own origin.
        let host = header(HOST).unwrap_or_default();
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        let is_loopback = LOOPBACK_NAMES.contains(&name)
            || name.parse().is_ok_and(|ip: std::net::Ipv4Addr| ip.is_loopback());
        if !is_loopback && !self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name)) {
            return Err((StatusCode::FORBIDDEN, "this Host is not allowed; see --allow-host"));
        }
        if header(ORIGIN)
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, from)| from != host))
        {
            return Err((StatusCode::FORBIDDEN, "requests from other sites are refused"));
        }
        // A link can carry the token to the page, and to nothing that changes anything.
        let in_link = request
            .uri()
            .query()
            .filter(|_| request.uri().path() == "/")
            .and_then(|query| query.strip_prefix("token="));
        let given = header(AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "))
            .or(in_link)
            .unwrap_or_default();
        let differences = given
            .bytes()
            .zip(self.token.bytes())
            .fold(given.len() ^ self.token.len(), |all, (one, other)| {
                all | usize::from(one ^ other)
            });
        (differences == 0)
            .then_some(())
            .ok_or((StatusCode::UNAUTHORIZED, "this needs the token that `reveille web` prints"))
    }
}
