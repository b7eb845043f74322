use std::{io::Read, sync::Arc};

use anyhow::{Context, Error, Result, bail, ensure};
use gateway::{Decoder, config::TomlFile};
use model::{Quantity, limits::LINE_BYTES};
use protocols::{Decoded, Feed, Profile, Protocol, modbus::Recording, xbee};

use super::print_samples;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo 'FF 86 00 19 02 00 00 00 5F' | airshed decode winsen-ze03 --hex"
)]
pub struct Arguments {
    /// A built-in profile, or a .toml file. For Modbus, give each request and then its reply
    #[arg(required_unless_present = "list")]
    profile: Option<String>,
    /// The input is hexadecimal text
    #[arg(long)]
    hex: bool,
    /// The MQTT topic that the payload came on
    #[arg(long, value_name = "T")]
    topic: Option<String>,
    /// The input is XBee frames, in mode api1 or api2, that carry the profile's bytes
    #[arg(long, value_name = "MODE")]
    radio: Option<xbee::Mode>,
    /// The gas, for a profile that does not say which
    #[arg(long)]
    quantity: Option<Quantity>,
    /// Name the built-in profiles
    #[arg(long)]
    list: bool,
}

fn from_hex(text: &[u8]) -> Result<Vec<u8>> {
    let text = String::from_utf8_lossy(text).replace("0x", " ").replace("0X", " ");
    let words = text.split(|c: char| c.is_whitespace() || ",:-\u{feff}".contains(c));
    let byte = |digits: &[u8]| {
        let digits = String::from_utf8_lossy(digits);
        let byte = u8::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 2);
        byte.with_context(|| format!("{digits:?} is not two hexadecimal digits"))
    };
    words.flat_map(|word| word.as_bytes().chunks(2)).map(byte).collect()
}

fn list() -> Result<()> {
    let mut text = String::new();
    for name in Profile::built_in_names() {
        let Profile { description, unconfirmed, .. } = Profile::built_in(name)?;
        let doubt = unconfirmed.map(|doubt| format!(". Unconfirmed: {doubt}")).unwrap_or_default();
        text += &format!("{name:22}{description}{doubt}\n");
    }
    super::print(text.as_bytes())
}

fn message(profile: Arc<Profile>, topic: Option<&str>, payload: &[u8]) -> Result<Decoded> {
    ensure!(
        payload.len() <= LINE_BYTES,
        "the payload is larger than the limit of {LINE_BYTES} bytes"
    );
    let feed = Feed::new(
        profile.clone(),
        Some("#").filter(|_| topic.is_none() || profile.topic.is_none()),
        None,
    )?;
    let decode =
        |feed: &Feed| feed.decode(topic.unwrap_or_default(), payload, Some(model::time::now()));
    match decode(&feed) {
        Some(decoded) => Ok(decoded),
        None => {
            eprintln!(
                "warning: the profile's topics are {}, so this one names nothing",
                feed.filter()
            );
            decode(&Feed::new(profile, Some("#"), None)?).context("the topic is not valid")
        }
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Some(name) = arguments.profile.filter(|_| !arguments.list) else { return list() };
    let profile = TomlFile::in_working_folder().profile(&name).map_err(Error::msg)?;
    let profile = Arc::new(arguments.quantity.into_iter().try_fold(profile, Profile::measuring)?);
    ensure!(
        profile.protocol != Protocol::XbeeAnalog || arguments.radio.is_some(),
        "this profile needs --radio api1 or api2"
    );

    let (mut has_printed, mut samples, mut problems) = (false, 0, 0);
    let mut print = |decoded: Decoded| {
        decoded.problems.iter().for_each(|problem| eprintln!("warning: {problem}"));
        (samples, problems) = (samples + decoded.samples.len(), problems + decoded.problems.len());
        print_samples(&decoded.samples, !std::mem::replace(&mut has_printed, true))
    };
    let mut input: Box<dyn Read> = Box::new(std::io::stdin());
    if arguments.hex {
        let mut text = Vec::new();
        input.read_to_end(&mut text)?;
        input = Box::new(std::io::Cursor::new(from_hex(&text)?));
    }
    if profile.protocol.is_message() {
        let mut payload = Vec::new();
        input.take(LINE_BYTES as u64 + 1).read_to_end(&mut payload)?;
        let payload = payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&payload);
        print(message(profile, arguments.topic.as_deref(), payload)?)?;
    } else {
        let mut modbus =
            (profile.protocol == Protocol::Modbus).then(|| Recording::new(profile.clone()));
        let (mut decoder, mut buffer) = (Decoder::new(profile, arguments.radio), vec![0; 65_536]);
        loop {
            let length = input.read(&mut buffer)?;
            let bytes = Some(&buffer[..length]).filter(|bytes| !bytes.is_empty());
            print(
                modbus
                    .as_mut()
                    .map_or_else(|| decoder.push(bytes), |recording| recording.push(bytes)),
            )?;
            if bytes.is_none() {
                break;
            }
        }
    }
    if samples == 0 && problems > 0 {
        bail!("nothing could be decoded");
    }
    Ok(())
}
