//! `sslmode` as `psql` has it.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use permafrost_format::{Error, ErrorExt, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;

const COMMON_NAME: &str = "2.5.4.3";

type Verdict<T> = std::result::Result<T, rustls::Error>;

pub(super) fn connector(
    mode: &str,
    parameters: &HashMap<&str, String>,
) -> Result<MakeRustlsConnect> {
    let file = |parameter: &str, usual: &str| {
        let usual = std::env::home_dir().map(|home| home.join(".postgresql").join(usual));
        parameters.get(parameter).map(PathBuf::from).or(usual.filter(|path| path.exists()))
    };
    let roots = match (mode, file("sslrootcert", "root.crt")) {
        ("disable" | "allow" | "prefer", _) | ("require", None) => None,
        (_, Some(path)) if path.as_os_str() != "system" => Some(certificates_in(&path)?),
        _ => Some(rustls_native_certs::load_native_certs().certs),
    };
    // A public authority vouches for anyone's certificate, so only the name tells whose it is.
    let is_public = file("sslrootcert", "root.crt").is_none_or(|path| path.as_os_str() == "system");
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, checks_name: mode == "verify-full" || is_public, algorithms };

    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder
        .map_err(Error::internal)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match file("sslcert", "postgresql.crt").zip(file("sslkey", "postgresql.key")) {
        None => builder.with_no_client_auth(),
        Some((certificate, key)) => {
            let unusable = |error: &dyn std::fmt::Display| {
                Error::option(format!("no usable key: {error}")).in_file(key.display())
            };
            let secret = PrivateKeyDer::from_pem_file(&key).map_err(|error| unusable(&error))?;
            builder
                .with_client_auth_cert(certificates_in(&certificate)?, secret)
                .map_err(|error| unusable(&error))?
        }
    };
    Ok(MakeRustlsConnect::new(config))
}

fn certificates_in(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    all.map_err(|error| {
        Error::option(format!("no usable certificate: {error}")).in_file(path.display())
    })
}

#[derive(Debug)]
struct Verifier {
    /// Absent where the mode asks only for encryption.
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        let details =
            Certificate::from_der(own).map_err(|_| CertificateError::BadEncoding)?.tbs_certificate;
        // A certificate that has signed itself is trusted by being named as the root.
        if !roots.contains(own) {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &store,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        } else if details.validity.not_after.to_unix_duration().as_secs() < now.as_secs() {
            return Err(CertificateError::Expired.into());
        }

        let mut parts = details.subject.0.iter().flat_map(|part| part.0.iter());
        let is_its_only_name = matches!(details.get::<SubjectAltName>(), Ok(None))
            && parts.any(|part| {
                part.oid.to_string() == COMMON_NAME
                    && part.value.value().eq_ignore_ascii_case(host.to_str().as_bytes())
            });
        if self.checks_name && !is_its_only_name {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.unless_unreadable(
            own,
            crypto::verify_tls12_signature(message, own, signature, &self.algorithms),
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.unless_unreadable(
            own,
            crypto::verify_tls13_signature(message, own, signature, &self.algorithms),
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// rustls cannot read a certificate of version 1. Where any will do, that one must too.
    fn unless_unreadable(
        &self,
        own: &CertificateDer<'_>,
        verdict: Verdict<HandshakeSignatureValid>,
    ) -> Verdict<HandshakeSignatureValid> {
        match self.roots.is_none() && ParsedCertificate::try_from(own).is_err() {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => verdict,
        }
    }
}
