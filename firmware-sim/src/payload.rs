//! A station's report in the layouts of other products.

use model::{Millis, Quantity, StationId, time::rfc3339};
use protocols::Sample;
use serde_json::{Map, Value, json};

use crate::mqtt::Message;

/// Each is read by the built-in profile of the same name.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Payload {
    Json,
    LineProtocol,
    Senml,
    Tasmota,
    Esphome,
    #[value(name = "zigbee2mqtt")]
    Zigbee2Mqtt,
    Chirpstack,
    Ttn,
    Thingsboard,
}

impl Payload {
    /// `samples` are in default units, and all have values.
    pub fn messages(self, station: &StationId, time: Millis, samples: &[Sample]) -> Vec<Message> {
        let pairs = || samples.iter().map(|sample| (sample.quantity.name(), json!(sample.value)));
        let mut values: Map<String, Value> =
            pairs().map(|(name, value)| (name.into(), value)).collect();
        let voc_ppb = samples
            .iter()
            .find(|sample| sample.quantity == Quantity::VOC)
            .and_then(|voc| Some((voc.value? * 1000.0).round()));
        let (stamp, message) = (rfc3339(time).to_string(), |topic, payload: String| Message {
            topic,
            payload: payload.into(),
        });
        let (topic, payload) = match self {
            Self::Json => return vec![Message::new(station, samples)],
            Self::Esphome => {
                return pairs()
                    .map(|(name, value)| {
                        message(format!("{station}/sensor/{name}/state"), value.to_string())
                    })
                    .collect();
            }
            Self::LineProtocol => {
                let fields = Vec::from_iter(pairs().map(|(name, value)| format!("{name}={value}")))
                    .join(",");
                return vec![message(
                    format!("influx/{station}"),
                    format!("air,station={station} {fields} {time}000000"),
                )];
            }
            Self::Senml => {
                let mut pack = json!(Vec::from_iter(
                    pairs().map(|(name, value)| json!({"n": name, "v": value}))
                ));
                (pack[0]["bn"], pack[0]["bt"]) =
                    (json!(format!("{station}/")), json!(time as f64 / 1000.0));
                (format!("senml/{station}"), pack)
            }
            Self::Tasmota => {
                values.remove("voc");
                (
                    format!("tele/{station}/SENSOR"),
                    json!({"Time": stamp, "SGP30": {"TVOC": voc_ppb}, "SIM": values, "TempUnit": "C"}),
                )
            }
            Self::Zigbee2Mqtt => {
                values.remove("battery");
                values.extend([("voc".into(), json!(voc_ppb)), ("last_seen".into(), json!(time))]);
                (format!("zigbee2mqtt/{station}"), json!(values))
            }
            Self::Chirpstack => (
                format!("application/1/device/{station}/event/up"),
                json!({"time": stamp, "deviceInfo": {"deviceName": station}, "object": values}),
            ),
            Self::Ttn => (
                format!("v3/site/devices/{station}/up"),
                json!({"end_device_ids": {"device_id": station}, "received_at": stamp, "uplink_message": {"decoded_payload": values}}),
            ),
            Self::Thingsboard => (
                "v1/gateway/telemetry".into(),
                json!({station.as_str(): [{"ts": time, "values": values}]}),
            ),
        };
        vec![message(topic, payload.to_string())]
    }
}
