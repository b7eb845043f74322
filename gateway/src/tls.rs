//! TLS for MQTT, from PEM text.

use std::sync::Arc;

use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;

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

/// Trusts `authority` if it is given, and else the system's authorities.
pub(crate) fn client(authority: Option<&[u8]>) -> Result<Arc<ClientConfig>, String> {
    let failed = |error| format!("cannot set up TLS: {error}");
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(failed)?;
    let builder = match authority {
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(pem)?);
            builder.with_root_certificates(roots)
        }
        None => builder.with_platform_verifier().map_err(failed)?,
    };
    Ok(Arc::new(builder.with_no_client_auth()))
}
