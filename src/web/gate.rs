//! Who may make a request: one with the token, under a name of ours, and from no other site.

use std::net::Ipv4Addr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderName, Request, StatusCode};
use reveille_api::Home;
use subtle::ConstantTimeEq;

use crate::exit;

const LOOPBACK_NAMES: [&str; 2] = ["localhost", "[::1]"];
/// A token in the file that is shorter than this could be guessed, and is replaced.
const TOKEN_BYTES: usize = 32;

pub(super) struct Gate {
    /// It is saved, so that a bookmark or Prometheus outlasts a restart.
    pub(super) token: String,
    /// The names that are allowed besides those of loopback.
    hosts: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Denial {
    #[error("this Host is not allowed; see --allow-host")]
    ForeignHost,
    #[error("requests from other sites are refused")]
    ForeignOrigin,
    #[error("this needs the token that `reveille web` prints")]
    WrongToken,
}

impl Denial {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::ForeignHost | Self::ForeignOrigin => StatusCode::FORBIDDEN,
            Self::WrongToken => StatusCode::UNAUTHORIZED,
        }
    }
}

impl Gate {
    pub(super) fn new(home: &Home, hosts: Vec<String>) -> exit::Result<Self> {
        home.create()?;
        let path = home.path().join("web.token");
        let saved = std::fs::read_to_string(&path)
            .ok()
            .map(|token| token.trim().to_owned())
            .filter(|token| token.len() >= TOKEN_BYTES);
        let token = saved.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        reveille_os::replace_file(&path, token.as_bytes())?;
        Ok(Self { token, hosts })
    }

    pub(super) fn check<B>(&self, request: &Request<B>) -> Result<(), Denial> {
        let host = header(request, HOST).unwrap_or_default();
        if !self.allows_host(host) {
            return Err(Denial::ForeignHost);
        }
        let is_ours = |origin: &str| origin.split_once("://").is_some_and(|(_, from)| from == host);
        if !header(request, ORIGIN).is_none_or(is_ours) {
            return Err(Denial::ForeignOrigin);
        }
        let given = given_token(request).unwrap_or_default();
        if given.as_bytes().ct_eq(self.token.as_bytes()).into() {
            Ok(())
        } else {
            Err(Denial::WrongToken)
        }
    }

    /// Another site could make its own name resolve to loopback, and a browser would then take this
    /// server for part of that site. So the name counts, and not only the address.
    fn allows_host(&self, host: &str) -> bool {
        let name = match host.rsplit_once(':') {
            Some((name, port)) if port.parse::<u16>().is_ok() => name,
            _ => host,
        };
        LOOPBACK_NAMES.contains(&name)
            || name.parse().is_ok_and(|address: Ipv4Addr| address.is_loopback())
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    }
}

/// A link can carry the token to the page, and to nothing that changes anything.
fn given_token<B>(request: &Request<B>) -> Option<&str> {
    let uri = request.uri();
    let in_link = || uri.query().filter(|_| uri.path() == "/")?.strip_prefix("token=");
    header(request, AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")).or_else(in_link)
}

/// One that is not text counts as empty, and not as absent, so it matches nothing.
fn header<B>(request: &Request<B>, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789abcdef0123456789abcdef";
    const OWN_HOST: &str = "127.0.0.1:7070";

    fn check(uri: &str, host: &str, headers: &[(&str, &str)]) -> Result<(), Denial> {
        let gate = Gate { token: TOKEN.to_owned(), hosts: vec!["Fleet.example".to_owned()] };
        let request = Request::get(uri).header(HOST, host);
        let request = headers.iter().fold(request, |all, (name, value)| all.header(*name, *value));
        gate.check(&request.body(()).unwrap())
    }

    fn with_token(host: &str, headers: &[(&str, &str)]) -> Result<(), Denial> {
        let bearer = format!("Bearer {TOKEN}");
        check("/api/tasks", host, &[headers, &[("authorization", &bearer)]].concat())
    }

    #[test]
    fn every_path_needs_the_whole_token() {
        for path in ["/", "/metrics", "/api/status", "/nothing"] {
            assert_eq!(check(path, OWN_HOST, &[]), Err(Denial::WrongToken), "{path}");
        }
        let (longer, last_differs) = (format!("{TOKEN}0"), format!("{}0", &TOKEN[..31]));
        for wrong in ["", &TOKEN[1..], &TOKEN[..31], &longer, &last_differs] {
            let checked = check("/", OWN_HOST, &[("authorization", &format!("Bearer {wrong}"))]);
            assert_eq!(checked, Err(Denial::WrongToken), "{wrong}");
        }
        assert_eq!(with_token(OWN_HOST, &[]), Ok(()));
    }

    #[test]
    fn a_token_in_a_link_opens_only_the_page() {
        assert_eq!(check(&format!("/?token={TOKEN}"), OWN_HOST, &[]), Ok(()));
        let to_api = check(&format!("/api/status?token={TOKEN}"), OWN_HOST, &[]);
        assert_eq!(to_api, Err(Denial::WrongToken));
    }

    #[test]
    fn only_loopback_and_the_allowed_names_are_served() {
        for host in ["localhost", "localhost:80", "[::1]", "[::1]:80", "fleet.EXAMPLE:443"] {
            assert_eq!(with_token(host, &[]), Ok(()), "{host}");
        }
        for host in ["", "elsewhere.example", "127.0.0.1.example", "localhost:x"] {
            assert_eq!(with_token(host, &[]), Err(Denial::ForeignHost), "{host}");
        }
    }

    #[test]
    fn another_site_is_refused_even_with_the_token() {
        assert_eq!(with_token(OWN_HOST, &[("origin", "http://127.0.0.1:7070")]), Ok(()));
        for origin in ["http://elsewhere.example", "null", "http://127.0.0.1:1", ""] {
            let checked = with_token(OWN_HOST, &[("origin", origin)]);
            assert_eq!(checked, Err(Denial::ForeignOrigin), "{origin}");
        }
    }

    #[test]
    fn a_token_outlasts_a_restart_unless_it_is_too_short() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(&dir.path().join("state"));
        let token = || Gate::new(&home, Vec::new()).unwrap().token;
        assert_eq!(token(), token());
        std::fs::write(home.path().join("web.token"), "short").unwrap();
        assert_eq!(token().len(), TOKEN_BYTES);
    }
}
