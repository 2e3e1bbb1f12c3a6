//! Where the server is, and what libpq's `sslmode` and `sslrootcert` ask of a connection to it.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use reveille_core::text::suggest;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::certificate::Check;
use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct Address {
    pub url: String,
    pub password: Option<String>,
    /// Trusted in place of the system's authorities.
    pub ca_file: Option<PathBuf>,
    /// Where a relative `sslrootcert` starts from.
    pub dir: PathBuf,
    /// `~/.postgresql/root.crt`, if there is one.
    pub default_root_file: Option<PathBuf>,
    /// The file which records that this URL's server has always been checked in full, if it has.
    pub verification_record: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// How to connect.
pub(super) struct Plan {
    pub(super) config: Config,
    pub(super) first: SslMode,
    /// What is tried if the first way fails.
    pub(super) second: Option<SslMode>,
    pub(super) check: Check,
}

/// The URL's parameters that the driver does not know, or knows only in part.
#[derive(Default)]
struct Tls {
    mode: Option<Mode>,
    root: Option<String>,
}

impl Address {
    pub(super) fn plan(&self) -> Result<Plan> {
        let (mut config, tls) = self.parse()?;
        self.password.iter().for_each(|password| _ = config.password(password));
        config.application_name(super::APPLICATION);

        // Release 0.1.0 checked every certificate in full, and knew no `sslrootcert`.
        let as_released = tls.root.is_none()
            && (tls.mode.is_none() || self.ca_file.is_some() || self.verification_record.is_some());
        let mode = self.mode(&config, &tls)?;
        let (first, second) = match mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Prefer)),
            Mode::Prefer => (SslMode::Prefer, (!as_released).then_some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        };
        let check = if mode == Mode::Disable {
            Check::Nothing
        } else if as_released {
            Check::Strict(self.released_authorities()?)
        } else {
            self.check_of_libpq(mode, tls.root.as_deref())?
        };
        Ok(Plan { config, first, second, check })
    }

    /// What to do about a certificate that was refused.
    pub(super) fn advice(&self) -> String {
        if self.url.contains("sslrootcert=") && !self.url.contains("sslrootcert=system") {
            return "check sslrootcert and the host's name in store.url".to_owned();
        }
        let name = "check the host's name in store.url, and add sslrootcert=FILE or sslrootcert=system for its authority";
        match &self.verification_record {
            Some(record) => format!(
                "{name}. This URL is checked in full, as it was before the upgrade, until {} is deleted",
                record.display()
            ),
            None => name.to_owned(),
        }
    }

    fn parse(&self) -> Result<(Config, Tls)> {
        let (server, query) = self.url.split_once('?').unwrap_or((&self.url, ""));
        let (mut tls, mut others) = (Tls::default(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let [name, value] =
                [name, value].map(|text| percent_decode_str(text).decode_utf8_lossy());
            match &*name {
                "sslmode" => tls.mode = Some(parse_mode(&value)?),
                "sslrootcert" => {
                    tls.root = Some(value.into_owned()).filter(|root| !root.is_empty())
                }
                _ => others.push(pair),
            }
        }
        let url = format!("{server}?{}", others.join("&"));
        let mut config: Config = url.parse().map_err(|error| Error::BadUrl(Box::new(error)))?;
        // The driver speaks TLS only to a host that has a name.
        if config.get_hosts().is_empty() {
            let names: Vec<String> = config.get_hostaddrs().iter().map(IpAddr::to_string).collect();
            names.into_iter().for_each(|name| _ = config.host(name));
        }
        Ok((config, tls))
    }

    /// libpq's default is `prefer`. Ours is stricter, because the database's tasks are run here.
    fn mode(&self, config: &Config, tls: &Tls) -> Result<Mode> {
        if tls.root.as_deref() == Some("system")
            && tls.mode.is_some_and(|mode| mode != Mode::VerifyFull)
        {
            let why = "anyone can get a public certificate, so sslrootcert=system needs sslmode=verify-full";
            return Err(Error::BadUrl(why.into()));
        }
        let (hosts, addresses) = (config.get_hosts(), config.get_hostaddrs());
        if addresses.is_empty() && hosts.iter().all(|host| matches!(host, Host::Unix(_))) {
            return Ok(Mode::Disable);
        }
        let is_local = hosts.iter().all(is_local) && addresses.iter().all(IpAddr::is_loopback);
        let is_plain = is_local && self.ca_file.is_none() && tls.root.is_none();
        Ok(tls.mode.unwrap_or(if is_plain { Mode::Disable } else { Mode::VerifyFull }))
    }

    fn released_authorities(&self) -> Result<Vec<CertificateDer<'static>>> {
        if let Some(file) = &self.ca_file {
            return read_authorities(file);
        }
        let own = self.default_root_file.as_deref().map(read_authorities).transpose()?;
        Ok([own.unwrap_or_default(), reveille_tls::authorities()].concat())
    }

    fn check_of_libpq(&self, mode: Mode, root: Option<&str>) -> Result<Check> {
        let file = match root {
            Some("system") => None,
            Some(file) => Some(self.dir.join(file)),
            None => self.default_root_file.clone(),
        };
        Ok(match (file, mode) {
            (Some(file), Mode::VerifyFull) => Check::AuthorityAndName(read_authorities(&file)?),
            (Some(file), _) => Check::Authority(read_authorities(&file)?),
            // A public authority's signature means nothing without the name.
            (None, Mode::VerifyCa | Mode::VerifyFull) => Check::Strict(reveille_tls::authorities()),
            (None, Mode::Disable | Mode::Allow | Mode::Prefer | Mode::Require) => Check::Nothing,
        })
    }
}

fn parse_mode(word: &str) -> Result<Mode> {
    let found = MODES.iter().find(|(name, _)| *name == word);
    found.map(|(_, mode)| *mode).ok_or_else(|| {
        let hint = suggest(word, MODES.map(|(name, _)| name));
        Error::BadUrl(format!("there is no sslmode {word:?}; {hint}").into())
    })
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

/// libpq skips the check if the file is missing, and so a slip of the pen would go unnoticed.
fn read_authorities(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = std::fs::read(path).map_err(Error::in_file(path))?;
    let found: Vec<_> = CertificateDer::pem_slice_iter(&text).flatten().collect();
    if found.is_empty() {
        let why = std::io::Error::other("it holds no certificate; it must be in PEM form");
        return Err(Error::in_file(path)(why));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_sslmode_only_this_machine_is_spoken_to_in_the_clear() {
        for (url, is_clear) in [
            ("postgres://me@localhost/db", true),
            ("postgres://me@[::1]/db?application_name=sslmode=", true),
            ("postgres:///db?host=/run/postgresql&sslmode=require", true),
            ("postgres://me@db.example/db", false),
            ("postgres://me@db.example/db?options=sslmode=", false),
            ("postgres://me@localhost,db.example/db", false),
            ("postgres:///db?hostaddr=192.0.2.1", false),
            ("postgres://me@localhost/db?hostaddr=192.0.2.1", false),
        ] {
            let plan = Address { url: url.to_owned(), ..Address::default() }.plan().unwrap();
            let expected = if is_clear { SslMode::Disable } else { SslMode::Require };
            assert_eq!((plan.first, plan.second), (expected, None), "{url}");
            assert_eq!(matches!(plan.check, Check::Strict(_)), !is_clear, "{url}");
        }
    }
}
