use std::{collections::HashMap, net::SocketAddr};

use protocols::Feed;
use rumqttc::MqttOptions;
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::{TomlFile, file};
use crate::{
    Error,
    mqtt::{Broker, Grant, Listener, default_feeds},
};

const PORT: u16 = 1883;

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

pub fn listener(
    source: &TomlFile,
    table: Spanned<file::Mqtt>,
    max_packet_bytes: usize,
) -> Result<Listener, Error> {
    let (span, file::Mqtt { listen, allow_anonymous, user, feed }) =
        (table.span(), table.into_inner());
    if user.is_empty() && !allow_anonymous {
        return Err(source.error(
            span,
            "nobody could connect; add an [[mqtt.user]], or set allow_anonymous = true",
        ));
    }
    // Comparing hashes takes the same time however much of a password is right.
    let mut users = HashMap::new();
    for file::User { name, password } in user {
        let entry = (Sha256::digest(&password), Grant { name: name.clone() });
        if name.is_empty() || password.is_empty() || users.insert(name, entry).is_some() {
            return Err(
                source.error(span, "each [[mqtt.user]] needs a name of its own, and a password")
            );
        }
    }
    let access = move |name: &str, password: &[u8]| match users.get(name) {
        Some((hash, grant)) => (*hash == Sha256::digest(password)).then(|| grant.clone()),
        None => allow_anonymous.then(|| Grant { name: "anonymous".into() }),
    };
    let address = listen.unwrap_or(SocketAddr::from(([127, 0, 0, 1], PORT)));
    Ok(Listener {
        address,
        access: Box::new(access),
        feeds: feeds(source, &feed)?,
        max_packet_bytes,
    })
}

pub fn broker(
    source: &TomlFile,
    table: Spanned<file::Broker>,
    max_packet_bytes: usize,
) -> Result<Broker, Error> {
    let (span, table) = (table.span(), table.into_inner());
    let client_id = table.client_id.unwrap_or_else(|| "airshed-gateway".into());
    if client_id.trim().is_empty() {
        return Err(source.error(
            span,
            "`client_id` names the session that the broker keeps, and cannot be empty",
        ));
    }
    let mut options = MqttOptions::new(client_id.trim(), table.host, table.port.unwrap_or(PORT));
    if let Some(username) = table.username {
        options.set_credentials(username, table.password.unwrap_or_default());
    }
    Ok(Broker { options, feeds: feeds(source, &table.feed)?, max_packet_bytes })
}
