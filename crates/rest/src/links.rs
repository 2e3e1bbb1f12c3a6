//! The addresses that an answer points to: its next page, and where it redirects.

use ureq::Body;
use ureq::http::{Response, Uri};

use crate::header;

/// The address of the next page, from a `link` header.
pub(crate) fn next_page(link: &str) -> Option<&str> {
    let mut links = link.split('<').filter_map(|each| each.split_once('>'));
    links.find(|(_, about)| about.contains("rel=\"next\"")).map(|(address, _)| address)
}

/// The value of `after` in an address, still escaped.
pub(crate) fn cursor(address: &str) -> Option<&str> {
    address.split_once('?')?.1.split('&').find_map(|pair| pair.strip_prefix("after="))
}

/// Where the same request is to be made instead. A 303 is left out, as it asks for another request.
pub(crate) fn redirect(from: &Uri, response: &Response<Body>) -> Option<Uri> {
    let is_redirect = matches!(response.status().as_u16(), 301 | 302 | 307 | 308);
    resolve(from, header(response.headers(), "location").filter(|_| is_redirect)?)
}

fn resolve(from: &Uri, location: &str) -> Option<Uri> {
    let (scheme, authority) = (from.scheme()?, from.authority()?);
    let whole = match location.as_bytes() {
        [b'/', b'/', ..] => format!("{scheme}:{location}"),
        [b'/', ..] => format!("{scheme}://{authority}{location}"),
        _ => location.to_owned(),
    };
    whole.parse().ok().filter(|address: &Uri| address.scheme().is_some())
}

/// Whether they have the same scheme, host and port. Only then may a token for one go to the other.
pub(crate) fn share_origin(one: &Uri, other: &Uri) -> bool {
    one.scheme() == other.scheme() && one.authority() == other.authority()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_is_that_of_the_next_page() {
        let link = r#"<https://h/i?labels=a,b&after=no>; rel="prev", <https://h/i?after=Y3%3D&page=3>; rel="next""#;
        assert_eq!(next_page(link).and_then(cursor), Some("Y3%3D"));
        assert_eq!(next_page(r#"<https://h/i?page=1>; rel="first""#), None);
    }

    #[test]
    fn another_scheme_host_or_port_is_another_origin() {
        let from: Uri = "https://api.example/repos/a".parse().unwrap();
        let stays = |location| resolve(&from, location).map(|to| share_origin(&from, &to));
        for location in ["/repositories/1", "https://API.example/b", "//api.example/b"] {
            assert_eq!(stays(location), Some(true), "{location}");
        }
        for location in [
            "//other.example/b",
            "http://api.example/b",
            "https://api.example:8443/b",
            "https://api.example@other.example/b",
        ] {
            assert_eq!(stays(location), Some(false), "{location}");
        }
        assert_eq!(stays("nowhere"), None);
    }
}
