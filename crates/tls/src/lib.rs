//! The certificate authorities that Reveille trusts, wherever it speaks TLS.
//!
//! None is remembered for more than a minute, so a daemon that has run for weeks sees one that has
//! just been installed.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.

use std::env;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// These name more authorities. Each is a list of paths, as `PATH` is, though a file's has only one.
pub const VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

/// Clients are made often, and there are some 150 certificates to read.
const KEPT_FOR: Duration = Duration::from_secs(60);

/// The system's, and those that [`VARIABLES`] name. Mozilla's list stands in for a system that has
/// none, such as a bare container.
pub fn authorities() -> Vec<CertificateDer<'static>> {
    // Once a variable is set, the library reads only what it names. Someone who adds their
    // company's authority still means to reach Slack, so the system's are then read as well.
    let (named, mut system) = if VARIABLES.iter().any(|name| env::var_os(name).is_some()) {
        let in_dir = |dir| load_certs_from_paths(None, Some(dir)).certs;
        (load_native_certs().certs, openssl_probe::candidate_cert_dirs().flat_map(in_dir).collect())
    } else {
        (Vec::new(), load_native_certs().certs)
    };
    if system.is_empty() {
        system = webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec();
    }
    [named, system].concat()
}

/// For an HTTP client that trusts the [`authorities`].
pub fn for_http() -> TlsConfig {
    static KEPT: Mutex<Option<(Instant, TlsConfig)>> = Mutex::new(None);
    let read = || {
        let convert = |der: &CertificateDer| Certificate::from_der(der).to_owned();
        let all: Vec<Certificate> = authorities().iter().map(convert).collect();
        (Instant::now(), TlsConfig::builder().root_certs(RootCerts::new_with_certs(&all)).build())
    };
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.take_if(|(read_at, _)| read_at.elapsed() > KEPT_FOR);
    kept.get_or_insert_with(read).1.clone()
}

/// The paths that one of [`VARIABLES`] names.
pub fn paths_in(variable: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    env::split_paths(&value).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// What to do about a server whose authority is not among the [`authorities`].
pub fn advice() -> String {
    let unreadable = |name: &&str| {
        paths_in(name).iter().find_map(|path| {
            let error = std::fs::File::open(path).err()?;
            Some(format!("{name} names {}, which cannot be read: {error}", path.display()))
        })
    };
    VARIABLES.iter().find_map(unreadable).unwrap_or_else(|| {
        "add its authority to the system's, or name that in SSL_CERT_FILE".to_owned()
    })
}
