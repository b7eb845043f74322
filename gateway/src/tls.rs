//! TLS for the uplink and for MQTT, from PEM text.

use std::{fmt, sync::Arc, time::Duration};

use model::Millis;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig,
    SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::CryptoProvider::get_default().expect("one is chosen at the start").clone()
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or("the file holds no PEM certificate".into())
}

pub fn server(certificate: &[u8], key: &[u8]) -> Result<Arc<ServerConfig>, String> {
    let (chain, key) = (
        certificates(certificate)?,
        PrivateKeyDer::from_pem_slice(key).map_err(|_| "the file holds no PEM key")?,
    );
    let config =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config =
        config.and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
    config
        .map(Arc::new)
        .map_err(|error| format!("cannot use the certificate with the key: {error}"))
}

/// The usual checks, for a machine whose clock may be years behind, and which must reach a server to
/// learn the time. A certificate that is not valid yet is judged as of its first day.
struct ClockBehind<F> {
    usual: Result<Arc<dyn ServerCertVerifier>, rustls::Error>,
    now: F,
}

impl<F> fmt::Debug for ClockBehind<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.usual.fmt(f)
    }
}

impl<F: Fn() -> Millis + Send + Sync> ServerCertVerifier for ClockBehind<F> {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let mut now = UnixTime::since_unix_epoch(Duration::from_millis((self.now)().max(0) as u64));
        loop {
            match self.usual.clone()?.verify_server_cert(own, chain, name, ocsp, now) {
                Err(rustls::Error::InvalidCertificate(CertificateError::NotValidYetContext {
                    not_before,
                    ..
                })) if not_before > now => now = not_before,
                outcome => return outcome,
            }
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.clone()?.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.clone()?.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}

/// Trusts `authority` if it is given, and else the system's authorities. A certificate must not
/// have expired by `now`.
pub fn client(
    authority: Option<&[u8]>,
    now: impl Fn() -> Millis + Send + Sync + 'static,
) -> Result<ClientConfig, String> {
    let failed = |error: &dyn fmt::Display| format!("cannot set up TLS: {error}");
    let usual = match authority {
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(pem)?);
            let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider());
            Ok(verifier.build().map_err(|error| failed(&error))? as _)
        }
        // A system with no authorities fails each handshake, and can still use a plain link.
        None => rustls_platform_verifier::Verifier::new(provider()).map(|own| Arc::new(own) as _),
    };
    let builder = ClientConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| failed(&error))?;
    let verifier = Arc::new(ClockBehind { usual, now });
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}
