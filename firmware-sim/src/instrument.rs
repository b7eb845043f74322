//! What simulated devices say, whatever carries it.

use std::{ops::Range, sync::Arc};

use model::{Quantity, time};
use protocols::{Channel, Profile, Protocol, modbus::Framing, stream, xbee};

use crate::Site;

/// Digi's addresses begin so, which puts an escape in nearly every frame.
const FIRST_RADIO: u64 = 0x0013_A200_4100_0001;
/// Smaller than a line, so that radios' bytes come interleaved.
const RADIO_PACKET: usize = 11;

/// The devices on one line: one, a Modbus bus addressed from 1, or radios.
#[derive(Debug, Clone)]
pub struct Instruments {
    pub site: Arc<Site>,
    pub stations: Range<usize>,
    pub profile: Profile,
    /// Set where the profile does not say which gas it measures.
    pub gas: Option<Quantity>,
    pub framing: Framing,
    pub radio: Option<xbee::Mode>,
}

impl Site {
    /// What a station's instrument shows now, in the channel's unit.
    pub fn shown_on(&self, station: usize, channel: &Channel) -> f64 {
        let value = self.at(time::now()).reading(station, &channel.quantity);
        let conversion =
            channel.quantity.default_unit().conversion(channel.unit(), &channel.quantity, 25.0);
        conversion.map_or(value, |conversion| conversion.apply(value))
    }
}

impl Instruments {
    fn frame(&self, station: usize) -> Vec<u8> {
        match self.profile.protocol {
            Protocol::Nmea => {
                stream::encode_nmea(|quantity| self.site.at(time::now()).reading(station, quantity))
            }
            _ => stream::encode(&self.profile, |channel| self.site.shown_on(station, channel)),
        }
    }

    /// What they send by themselves at each report.
    pub fn report(&self) -> Vec<u8> {
        let Some(mode) = self.radio else {
            let is_silent =
                self.profile.protocol.only_answers() || self.profile.protocol == Protocol::SpecDgs;
            return if is_silent { Vec::new() } else { self.frame(self.stations.start) };
        };
        let mut packets = Vec::new();
        for (station, radio) in self.stations.clone().zip(FIRST_RADIO..) {
            let frame = self.frame(station);
            packets.extend(
                frame
                    .chunks(RADIO_PACKET)
                    .enumerate()
                    .map(|(nth, part)| (nth, mode.received(radio, part))),
            );
        }
        packets.sort_by_key(|packet| packet.0);
        packets.into_iter().flat_map(|packet| packet.1).collect()
    }

    /// Takes the requests out of `heard`, and returns the replies.
    pub fn answer(&self, heard: &mut Vec<u8>) -> Vec<u8> {
        if self.profile.protocol != Protocol::Modbus {
            let is_asked = stream::request(self.profile.protocol)
                .is_some_and(|request| heard.ends_with(request));
            heard.drain(..heard.len().saturating_sub(if is_asked { 0 } else { 16 }));
            return if is_asked && self.report().is_empty() {
                self.frame(self.stations.start)
            } else {
                Vec::new()
            };
        }
        let mut replies = Vec::new();
        while let Some((request, transaction)) = self.framing.take_request(heard) {
            if let Some(station) = usize::from(request.address)
                .checked_sub(1)
                .and_then(|nth| self.stations.clone().nth(nth))
            {
                let reply =
                    request.answer(&self.profile, |channel| self.site.shown_on(station, channel));
                replies.extend(self.framing.reply(&request, transaction, &reply));
            }
        }
        replies
    }

    /// Their entries in a gateway's file, under `[[table]]`.
    pub fn gateway_config(&self, table: &str) -> String {
        let device = |(station, nth): (usize, u64)| {
            let detail = match (self.radio, &self.gas) {
                (Some(_), _) => format!("radio_address = \"{:016X}\"\n", FIRST_RADIO + nth),
                (_, Some(gas)) => format!("quantity = \"{gas}\"\n"),
                _ if self.profile.protocol == Protocol::Modbus => {
                    format!("address = {}\n", nth + 1)
                }
                _ => String::new(),
            };
            let (id, profile) = (&self.site.stations[station].id, &self.profile.name);
            format!("\n[[{table}.device]]\nstation = \"{id}\"\nprofile = \"{profile}\"\n{detail}")
        };
        self.stations.clone().zip(0..).map(device).collect()
    }
}
