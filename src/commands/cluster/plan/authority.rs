//! The cluster's own certificate authority.

use std::collections::BTreeMap;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};
use serde::{Deserialize, Serialize};

const HOST_YEARS: i32 = 10;
const AUTHORITY_YEARS: i32 = 30;
/// A plan that is made this close to a certificate's end renews it.
const RENEW_YEARS: i32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Authority {
    name: String,
    pub certificate: String,
    key: String,
    hosts: BTreeMap<String, Issued>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Issued {
    names: Vec<String>,
    ends: i32,
    pub certificate: String,
    pub key: String,
}

fn this_year() -> i32 {
    model::Zone::utc().local(model::time::now()).year().into()
}

fn parameters(subject: &str, names: Vec<String>, years: i32) -> Result<CertificateParams> {
    let mut parameters = CertificateParams::new(names)?;
    parameters.distinguished_name.push(DnType::CommonName, subject);
    parameters.not_before = date_time_ymd(this_year() - 1, 1, 1);
    parameters.not_after = date_time_ymd(this_year() + years, 1, 1);
    Ok(parameters)
}

fn own_parameters(name: &str) -> Result<CertificateParams> {
    let mut parameters = parameters(name, Vec::new(), AUTHORITY_YEARS)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(parameters)
}

impl Authority {
    pub fn fresh(cluster: &str) -> Result<Self> {
        let (name, key) = (format!("Airshed cluster {cluster}"), KeyPair::generate()?);
        let certificate = own_parameters(&name)?.self_signed(&key)?.pem();
        Ok(Self { name, certificate, key: key.serialize_pem(), hosts: BTreeMap::new() })
    }

    /// The host's last certificate, if that still serves.
    pub fn issue(&mut self, host: &str, names: Vec<String>) -> Result<Issued> {
        let serves = |old: &&Issued| old.names == names && old.ends - this_year() > RENEW_YEARS;
        if let Some(old) = self.hosts.get(host).filter(serves) {
            return Ok(old.clone());
        }
        let issuer = Issuer::new(own_parameters(&self.name)?, KeyPair::from_pem(&self.key)?);
        let (mut parameters, key) =
            (parameters(host, names.clone(), HOST_YEARS)?, KeyPair::generate()?);
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        parameters.use_authority_key_identifier_extension = true;
        let (certificate, ends) =
            (parameters.signed_by(&key, &issuer)?.pem(), this_year() + HOST_YEARS);
        let issued = Issued { names, ends, certificate, key: key.serialize_pem() };
        self.hosts.insert(host.into(), issued.clone());
        Ok(issued)
    }
}
