//! Checking a server's certificate as far as its `sslmode` asks.
//!
//! A database seldom has a certificate of the web's kind. PostgreSQL's manual shows how to make one
//! that is its own authority and has only a common name, which libpq takes and rustls would not.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore};
use x509_cert::TbsCertificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;

type Result<T> = std::result::Result<T, rustls::Error>;

/// Each holds the authorities that are trusted.
#[derive(Debug)]
pub(super) enum Check {
    /// The connection is encrypted, to whoever answers.
    Nothing,
    Authority(Vec<CertificateDer<'static>>),
    AuthorityAndName(Vec<CertificateDer<'static>>),
    /// The same, by the web's rules.
    Strict(Vec<CertificateDer<'static>>),
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Check {
    pub(super) fn into_client(self) -> Result<ClientConfig> {
        let provider = crypto::aws_lc_rs::default_provider();
        let verifier =
            Verifier { check: self, algorithms: provider.signature_verification_algorithms };
        Ok(ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified> {
        let is_signed = |authorities: &[CertificateDer]| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().cloned());
            let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, all)
        };
        let is_trusted = |authorities: &[CertificateDer]| match authorities.contains(certificate) {
            true => is_in_date(&fields_of(certificate)?, now),
            false => is_signed(authorities),
        };
        let has_name = || verify_server_name(&ParsedCertificate::try_from(certificate)?, name);
        match &self.check {
            Check::Nothing => {}
            Check::Authority(authorities) => is_trusted(authorities)?,
            Check::AuthorityAndName(authorities) => {
                is_trusted(authorities)?;
                if !has_only_common_name(&fields_of(certificate)?, name) {
                    has_name()?;
                }
            }
            Check::Strict(authorities) => is_signed(authorities).and_then(|()| has_name())?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// It goes by the key alone, since rustls cannot read the first version of X.509, which
    /// `openssl x509 -req` wrote by default until OpenSSL 3.2.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid> {
        let key = match ParsedCertificate::try_from(certificate) {
            Ok(parsed) => parsed.subject_public_key_info(),
            Err(error) => {
                fields_of(certificate)?.subject_public_key_info.to_der().map_err(|_| error)?.into()
            }
        };
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn fields_of(certificate: &CertificateDer) -> Result<TbsCertificate> {
    let parsed = x509_cert::Certificate::from_der(certificate);
    Ok(parsed.map_err(|_| CertificateError::BadEncoding)?.tbs_certificate)
}

fn is_in_date(TbsCertificate { validity, .. }: &TbsCertificate, now: UnixTime) -> Result<()> {
    let [from, to] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    match now.as_secs() {
        now if now < from => Err(CertificateError::NotValidYet.into()),
        now if now > to => Err(CertificateError::Expired.into()),
        _ => Ok(()),
    }
}

/// The common name counts only in a certificate that lists no other names.
fn has_only_common_name(fields: &TbsCertificate, name: &ServerName) -> bool {
    let mut attributes = fields.subject.0.iter().flat_map(|part| part.0.iter());
    let common = attributes.find(|attribute| attribute.oid == COMMON_NAME);
    matches!(fields.get::<SubjectAltName>(), Ok(None))
        && common.is_some_and(|common| {
            common.value.value().eq_ignore_ascii_case(name.to_str().as_bytes())
        })
}
