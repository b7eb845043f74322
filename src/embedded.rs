//! The gateway inside `serve --mqtt`. It is the base station's code, with an uplink that is a call.

use std::{net::SocketAddr, path::Path};

use anyhow::Result;
use app::{App, Caller, Permission, Role};
use gateway::{
    Gateway,
    config::DEFAULT_SPOOL_BYTES,
    mqtt::{Grant, Listener, default_feeds},
    uplink::Uplink,
};
use model::{Reading, uplink::Receipt};

struct Direct(App, Caller);

impl Uplink for Direct {
    async fn send(&self, readings: &[Reading]) -> Result<Receipt, String> {
        self.0.write_readings(&self.1, readings.to_vec()).await.map_err(|error| error.to_string())
    }
}

fn spool(data: &Path) -> std::path::PathBuf {
    data.join("spool")
}

/// A client's password is a gateway's or an administrator's token.
fn listener(app: &App, address: SocketAddr) -> Listener {
    let (app, max_packet_bytes) = (app.clone(), app.settings.limits.line_bytes);
    let access = move |_user: &str, password: &[u8]| {
        let caller = app.authenticate(str::from_utf8(password).ok()?).ok()?;
        caller.role.may(Permission::CreateStations).then(|| Grant { name: caller.name.to_string() })
    };
    Listener { address, access: Box::new(access), feeds: default_feeds(), max_packet_bytes }
}

/// Without an address it only delivers what an earlier run left in the spool, if there is one.
pub async fn start(app: &App, data: &Path, address: Option<SocketAddr>) -> Result<Option<Gateway>> {
    if address.is_none() && !spool(data).exists() {
        return Ok(None);
    }
    let uplink = Direct(app.clone(), Caller::internal("built-in gateway", Role::Gateway));
    let mut gateway = Gateway::new(&spool(data), DEFAULT_SPOOL_BYTES, uplink)?;
    if let Some(address) = address {
        let address = gateway.listen_for_mqtt(listener(app, address)).await?;
        tracing::info!("listening for MQTT on {address}");
    }
    Ok(Some(gateway))
}
