use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
};

use protocols::Feed;
use rumqttc::{MqttOptions, TlsConfiguration, Transport};
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::{TomlFile, file};
use crate::{
    Error,
    mqtt::{Broker, Grant, Listener, default_feeds},
    tls,
};

const PORT: u16 = 1883;
const TLS_PORT: u16 = 8883;

fn feeds(source: &TomlFile, tables: &[Spanned<file::Feed>]) -> Result<Vec<Feed>, Error> {
    let feed = |table: &Spanned<file::Feed>| {
        let file::Feed { profile, topic, station } = table.get_ref();
        let feed = source.profile(profile).and_then(|profile| {
            Feed::new(profile.into(), topic.as_deref(), station.clone())
                .map_err(|invalid| invalid.0)
        });
        feed.map_err(|cause| source.error(table.span(), cause))
    };
    if tables.is_empty() { Ok(default_feeds()) } else { tables.iter().map(feed).collect() }
}

/// Looking up a hash takes the same time however much of a secret is right.
fn key(name: &str, password: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(name).chain_update([0]).chain_update(password).finalize().into()
}

fn users(
    source: &TomlFile,
    tables: &[Spanned<file::User>],
) -> Result<HashMap<[u8; 32], Grant>, Error> {
    let (mut users, mut names) = (HashMap::new(), HashSet::new());
    for table in tables {
        let file::User { name, password, token, station } = table.get_ref();
        let key = match (password, token) {
            (Some(password), None) if !password.is_empty() => Some(key(name, password.as_bytes())),
            // ThingsBoard's clients send a token as the user name.
            (None, Some(token)) if !token.is_empty() => Some(key(token, b"")),
            _ => None,
        };
        let grant = Grant { name: name.clone(), station: station.clone() };
        if name.is_empty()
            || !names.insert(name)
            || key.is_none_or(|key| users.insert(key, grant).is_some())
        {
            return Err(source.error(
                table.span(),
                "each [[mqtt.user]] needs a name of its own, and a password or a token of its own",
            ));
        }
    }
    Ok(users)
}

pub fn listener(
    source: &TomlFile,
    table: &Spanned<file::Mqtt>,
    max_packet_bytes: usize,
) -> Result<Listener, Error> {
    let (span, table) = (table.span(), table.get_ref());
    let (users, allow_anonymous) = (users(source, &table.user)?, table.allow_anonymous);
    if users.is_empty() && !allow_anonymous {
        return Err(source.error(
            span,
            "nobody could connect; add an [[mqtt.user]], or set allow_anonymous = true",
        ));
    }
    let access = move |name: &str, password: &[u8]| {
        // A wrong password must not pass for no password.
        let is_anonymous = allow_anonymous && (name.is_empty() || users.is_empty());
        users
            .get(&key(name, password))
            .cloned()
            .or_else(|| is_anonymous.then(|| Grant::for_all("anonymous")))
    };
    let encrypted = || match (&table.certificate, &table.key) {
        (None, None) => Ok(None),
        (Some(certificate), Some(key)) => tls::server(
            source.read_beside(certificate)?.as_bytes(),
            source.read_beside(key)?.as_bytes(),
        )
        .map(Some),
        _ => Err("TLS needs both `certificate` and `key`".into()),
    };
    let tls = encrypted().map_err(|cause| source.error(span, cause))?;
    let address = table
        .listen
        .unwrap_or(SocketAddr::from(([127, 0, 0, 1], if tls.is_some() { TLS_PORT } else { PORT })));
    Ok(Listener {
        address,
        tls,
        access: Box::new(access),
        feeds: feeds(source, &table.feed)?,
        max_packet_bytes,
    })
}

pub fn broker(
    source: &TomlFile,
    table: &Spanned<file::Broker>,
    max_packet_bytes: usize,
) -> Result<Broker, Error> {
    let (span, table) = (table.span(), table.get_ref());
    let client_id = table.client_id.as_deref().unwrap_or("airshed-gateway");
    if client_id.trim().is_empty() {
        return Err(source.error(
            span,
            "`client_id` names the session that the broker keeps, and cannot be empty",
        ));
    }
    let is_encrypted = table.tls || table.ca_file.is_some();
    let mut options = MqttOptions::new(
        client_id.trim(),
        &table.host,
        table.port.unwrap_or(if is_encrypted { TLS_PORT } else { PORT }),
    );
    if is_encrypted {
        let authority = table.ca_file.as_ref().map(|path| source.read_beside(path)).transpose();
        let config = authority
            .and_then(|pem| tls::client(pem.as_deref().map(str::as_bytes), model::time::now));
        let config = config.map_err(|cause| source.error(span, cause))?;
        options.set_transport(Transport::Tls(TlsConfiguration::Rustls(config.into())));
    }
    if let Some(username) = &table.username {
        options.set_credentials(username, table.password.clone().unwrap_or_default());
    }
    Ok(Broker { options, feeds: feeds(source, &table.feed)?, max_packet_bytes })
}
