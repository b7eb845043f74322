//! The gateway inside `serve --mqtt`. It is the base station's code, with an uplink that is a call.

use std::{fs, net::SocketAddr, path::Path};

use anyhow::Result;
use app::{App, Caller, Permission, Role};
use gateway::{
    Gateway,
    mqtt::{Grant, Listener, default_feeds},
    uplink::Uplink,
};
use model::{Reading, uplink::Receipt};

use crate::config::Tls;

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
fn listener(app: &App, address: SocketAddr, tls: Option<&Tls>) -> Result<Listener> {
    let encrypt = |Tls { certificate, key }: &Tls| {
        gateway::tls::server(&fs::read(certificate)?, &fs::read(key)?).map_err(anyhow::Error::msg)
    };
    let tls = tls.map(encrypt).transpose()?;
    let (app, max_packet_bytes) = (app.clone(), app.settings().limits.line_bytes);
    let access = move |_user: &str, password: &[u8]| {
        let caller = app.authenticate(str::from_utf8(password).ok()?).ok()?;
        let station = match &caller.scope.stations {
            None => None,
            Some(one) if one.len() == 1 => one.first().cloned(),
            // A grant cannot be kept to several.
            Some(_) => return None,
        };
        let may_write = caller.may(Permission::Write) && caller.may(Permission::CreateStations);
        may_write.then(|| Grant { name: caller.name.to_string(), station })
    };
    Ok(Listener {
        address,
        tls,
        access: Box::new(access),
        feeds: default_feeds(),
        max_packet_bytes,
    })
}

/// Without an address it only delivers what an earlier run left in the spool, if there is one.
pub fn start(
    app: &App,
    data: &Path,
    address: Option<SocketAddr>,
    tls: Option<&Tls>,
) -> Result<Option<Gateway>> {
    if address.is_none() && !spool(data).exists() {
        return Ok(None);
    }
    let uplink = Direct(app.clone(), Caller::internal("built-in gateway", Role::Gateway));
    let mut gateway = Gateway::embedded(&spool(data), uplink)?;
    if let Some(address) = address {
        let address = gateway.listen_for_mqtt(listener(app, address, tls)?)?;
        tracing::info!("listening for MQTT on {address}");
    }
    Ok(Some(gateway))
}
