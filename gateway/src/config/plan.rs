//! What should be running. A published configuration stands in for the sources and thresholds of
//! the gateway's own file, and for whatever else it sets.

use std::collections::HashSet;

use reqwest::Url;
use toml::{Spanned, Table, Value};

use super::{Config, TomlFile, duration, file, hj212, lines, mqtt, sirens};
use crate::{
    Error,
    devices::Line,
    mqtt::{Broker, Listener},
    sirens::{Threshold, program::Program},
    uplink::{HttpUplink, Pace},
};

pub const MAX_PUBLISHED_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Plan {
    pub servers: Vec<Url>,
    pub pace: Pace,
    pub thresholds: Vec<Threshold>,
    pub sources: Vec<Source>,
}

pub struct Source {
    pub name: String,
    /// As they were written. While they stay the same, the source is left running.
    pub settings: [Option<Value>; 2],
    pub work: Work,
}

pub enum Work {
    Line(Line),
    Mqtt(Listener),
    Hj212(crate::hj212::Listener),
    Broker(Box<Broker>),
    Program(Program),
}

impl Config {
    /// With blank `published` text, that of the gateway's own file.
    pub(crate) fn plan(&self, published: &str) -> Result<Plan, Error> {
        let own: file::File = self.file.parse()?;
        let mut plan = Plan::default();
        plan.add_uplink(&self.file, &own)?;
        if let Some(uplink) = own.uplink.as_ref().filter(|_| plan.servers.is_empty()) {
            return Err(self.file.error(uplink.span(), "[uplink] needs `server` or `servers`"));
        }
        for table in &own.program {
            let program = sirens::program(&self.file, table)?;
            let name = format!("program {} for {}", program.path.display(), program.siren);
            plan.add(&self.file, table, name, [None, None], Work::Program(program))?;
        }
        match published.trim() {
            "" => plan.add_sources(&self.file, own, true),
            _ => plan.add_published(&self.file.published(published), true),
        }?;
        Ok(plan)
    }
}

/// Finds the mistakes that show without the gateway's files. The gateway looks for the rest.
pub fn check_published(text: &str) -> Result<(), Error> {
    let source = TomlFile::published_elsewhere(text);
    Plan::default().add_published(&source, false).or_else(|error| match source.missed_a_file() {
        true => Ok(()),
        false => Err(error),
    })
}

impl Plan {
    fn add_published(&mut self, source: &TomlFile, knows_programs: bool) -> Result<(), Error> {
        let file: file::File = source.parse()?;
        if let Some((key, at)) = file.first_local_key() {
            return Err(
                source.error(at, format!("{key} can be set only in the gateway's own file"))
            );
        }
        self.add_uplink(source, &file)?;
        self.add_sources(source, file, knows_programs)
    }

    fn add_uplink(&mut self, source: &TomlFile, file: &file::File) -> Result<(), Error> {
        let Some(table) = &file.uplink else { return Ok(()) };
        let (uplink, failed) = (table.get_ref(), |cause| source.error(table.span(), cause));
        let servers = uplink.server.iter().chain(&uplink.servers);
        let servers = servers.map(|server| HttpUplink::server_address(server));
        let servers: Vec<_> = servers.collect::<Result<_, _>>().map_err(failed)?;
        if !servers.is_empty() {
            self.servers = servers;
        }
        if let Some(every) = uplink.batch_every {
            let every = (!every.is_zero()).then(|| duration("batch_every", every));
            self.pace = every.transpose().map_err(failed)?;
        }
        Ok(())
    }

    fn add<T>(
        &mut self,
        source: &TomlFile,
        table: &Spanned<T>,
        name: String,
        settings: [Option<Value>; 2],
        work: Work,
    ) -> Result<(), Error> {
        if self.sources.iter().any(|earlier| earlier.name == name) {
            return Err(source.error(
                table.span(),
                format!("{name} appears twice; keep all of it in one place"),
            ));
        }
        self.sources.push(Source { name, settings, work });
        Ok(())
    }

    fn add_sources(
        &mut self,
        source: &TomlFile,
        file: file::File,
        knows_programs: bool,
    ) -> Result<(), Error> {
        let written: Table = source.parse()?;
        let settings = |key: &str, at: Option<usize>| {
            let own = written.get(key).and_then(|all| at.map_or(Some(all), |at| all.get(at)));
            [own.cloned(), written.get("max_packet_bytes").cloned()]
        };
        let packet_bytes = file.max_packet_bytes.map_or(model::limits::LINE_BYTES, usize::from);
        for (key, tables) in [("serial", &file.serial), ("tcp", &file.tcp)] {
            for (at, table) in tables.iter().enumerate() {
                let line = lines::line(source, table, key == "tcp")?;
                self.add(
                    source,
                    table,
                    line.target.to_string(),
                    settings(key, Some(at)),
                    Work::Line(line),
                )?;
            }
        }
        if let Some(table) = &file.hj212 {
            let work = Work::Hj212(hj212::listener(source, table.get_ref())?);
            self.add(source, table, "hj212".into(), settings("hj212", None), work)?;
        }
        if let Some(table) = &file.mqtt {
            let work = Work::Mqtt(mqtt::listener(source, table, packet_bytes)?);
            self.add(source, table, "mqtt".into(), settings("mqtt", None), work)?;
        }
        for (at, table) in file.broker.iter().enumerate() {
            let broker = mqtt::broker(source, table, packet_bytes)?;
            let name = format!("{} as {}", broker.name(), broker.options.client_id());
            self.add(
                source,
                table,
                name,
                settings("broker", Some(at)),
                Work::Broker(broker.into()),
            )?;
        }
        let known = knows_programs.then(|| self.sirens());
        let thresholds =
            file.threshold.iter().map(|table| sirens::threshold(source, table, known.as_ref()));
        self.thresholds = Threshold::with_defaults(thresholds.collect::<Result<_, _>>()?);
        Ok(())
    }

    fn sirens(&self) -> HashSet<String> {
        let of = |source: &Source| match &source.work {
            Work::Line(line) => line.coils.iter().map(|coil| coil.siren.clone()).collect(),
            Work::Program(program) => vec![program.siren.clone()],
            _ => Vec::new(),
        };
        self.sources.iter().flat_map(of).collect()
    }
}
