//! `sslmode` and `sslrootcert`. What they mean is asked of libpq, through `psql`.

use std::path::PathBuf;

use reveille_store::{Address, Postgres, Result, Store};

use crate::Backend;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const NEW: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";

/// `stranger.crt` is another authority. The homes `trusting` and `misled` each have a `root.crt`.
fn backend() -> Backend {
    let mut backend = Backend::new();
    backend.open().unwrap();
    // Checking a password would take most of the time.
    backend.server.reconfigure(&format!(
        "{NEW} -subj /CN=stranger -keyout stranger.key -out stranger.crt
        mkdir -p trusting/.postgresql misled/.postgresql
        cp ca.crt trusting/.postgresql/root.crt; cp stranger.crt misled/.postgresql/root.crt
        echo 'host all all 127.0.0.1/32 trust' > data/pg_hba.conf"
    ));
    backend
}

fn address(backend: &Backend, host: &str, query: &str, home: &str) -> Address {
    let root = backend.server.path(home).join(".postgresql/root.crt");
    Address {
        url: format!("{}?{query}", backend.server.url().replace("localhost", host)),
        dir: backend.server.path(""),
        default_root_file: Some(root).filter(|file| file.exists()),
        ..backend.address()
    }
}

/// Whether the server finds the connection encrypted.
fn connect(backend: &Backend, address: Address) -> Result<bool> {
    let mut store = Postgres::at(address);
    let _open = store.read()?;
    let newest = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = 'reveille' ORDER BY backend_start DESC LIMIT 1";
    Ok(backend.server.sql(newest) == "t")
}

/// Returns, for each mode, `t` for TLS, `f` for none, or `-` for a refusal.
#[track_caller]
fn as_libpq(backend: &Backend, modes: &[&str], host: &str, root: &str, home: &str) -> String {
    let outcome = |mode: &&str| {
        let address = address(backend, host, &format!("sslmode={mode}{root}"), home);
        let own = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
        let theirs = backend.server.psql(&address.url, &backend.server.path(home), own);
        let ours = connect(backend, address.clone());
        let expected = theirs.as_ref().map(|ssl| ssl == "t");
        assert_eq!(ours.as_ref().ok(), expected.as_ref(), "{}, home {home}: {ours:?}", address.url);
        theirs.unwrap_or("-".to_owned())
    };
    modes.iter().map(outcome).collect()
}

#[test]
fn each_sslmode_trusts_what_libpq_trusts() {
    let backend = backend();
    for (host, root, home, expected) in [
        ("localhost", "", "bare", "fftt--"),
        ("localhost", "&sslrootcert=ca.crt", "misled", "fftttt"),
        ("127.0.0.1", "&sslrootcert=ca.crt", "bare", "ffttt-"),
        ("localhost", "&sslrootcert=stranger.crt", "trusting", "fff---"),
        ("localhost", "", "trusting", "fftttt"),
        ("localhost", "", "misled", "fff---"),
    ] {
        assert_eq!(as_libpq(&backend, &MODES, host, root, home), expected);
    }
}

#[test]
fn each_sslmode_falls_back_as_libpq_does() {
    let mut backend = backend();
    for (change, expected) in [
        ("sed -i 's/^host /hostssl /' data/pg_hba.conf", "-ttt"),
        ("sed -i 's/^hostssl /hostnossl /' data/pg_hba.conf", "fff-"),
        ("echo 'ssl = off' >> data/postgresql.conf", "fff-"),
    ] {
        backend.server.reconfigure(change);
        assert_eq!(as_libpq(&backend, &MODES[..4], "localhost", "", "bare"), expected);
    }
}

#[test]
fn a_self_signed_certificate_with_only_a_common_name_is_taken_as_libpq_takes_it() {
    let mut backend = backend();
    let (verifying, own) = (&MODES[3..], "&sslrootcert=data/server.crt");
    backend.server.reconfigure(&format!(
        "{NEW} -subj /CN=localhost -keyout data/server.key -out data/server.crt"
    ));
    assert_eq!(as_libpq(&backend, verifying, "localhost", own, "bare"), "ttt");
    assert_eq!(as_libpq(&backend, verifying, "127.0.0.1", own, "bare"), "tt-");
    assert_eq!(as_libpq(&backend, verifying, "localhost", "", "trusting"), "---");

    backend.server.reconfigure(
        "openssl req -new -key data/server.key -subj /CN=localhost |
            openssl x509 -req -signkey data/server.key -days 2 -out data/server.crt",
    );
    assert_eq!(as_libpq(&backend, &["require"], "localhost", "", "bare"), "t");
    assert_eq!(as_libpq(&backend, &["verify-full"], "localhost", own, "bare"), "t");
}

#[test]
fn what_the_first_release_checked_is_still_checked_and_each_refusal_has_a_fix() {
    let backend = backend();
    let refusal = |address| connect(&backend, address).unwrap_err().to_string();
    for mode in ["sslmode=prefer", "sslmode=require", "sslmode=verify-ca"] {
        let verification_record = Some(PathBuf::from("/record"));
        let upgraded =
            Address { verification_record, ..address(&backend, "localhost", mode, "bare") };
        assert!(refusal(upgraded).contains("until /record is deleted"), "{mode}");
        let ca_file = Some(backend.server.ca_file());
        let named =
            |host| Address { ca_file: ca_file.clone(), ..address(&backend, host, mode, "bare") };
        assert!(connect(&backend, named("localhost")).unwrap());
        assert!(refusal(named("127.0.0.1")).contains("not valid for name"), "{mode}");
    }
    for (query, words) in [
        ("sslrootcert=system", "certificate is refused"),
        ("sslrootcert=system&sslmode=require", "needs sslmode=verify-full"),
        ("sslrootcert=typo.crt&sslmode=require", "typo.crt: No such file"),
        ("sslrootcert=password&sslmode=require", "holds no certificate"),
        ("sslmode=verify_full", "did you mean \"verify-full\"?"),
    ] {
        let said = refusal(address(&backend, "localhost", query, "trusting"));
        assert!(said.contains(words), "{query}: {said}");
    }
}
