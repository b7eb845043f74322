//! Sends plain text, and a report's workbook, over SMTP.

use ipnet::IpNet;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    message::{Attachment, Mailbox, MessageBuilder, MultiPart, SinglePart, header::ContentType},
    transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters},
};
use model::quoted;
use reqwest::Url;

use super::{Channel, Failure, Letter, addresses};

const MOST_RECIPIENTS: usize = 100;

pub(super) fn envelope(channel: &Channel) -> Result<MessageBuilder, String> {
    let mailbox = |text: &String| {
        text.parse::<Mailbox>().map_err(|_| format!("{} is no email address", quoted(text)))
    };
    let from = channel.from.as_ref().filter(|_| (1..=MOST_RECIPIENTS).contains(&channel.to.len()));
    let from = mailbox(
        from.ok_or(format!("email needs `from`, and 1 to {MOST_RECIPIENTS} addresses in `to`"))?,
    )?;
    channel
        .to
        .iter()
        .try_fold(MessageBuilder::new().from(from), |message, to| Ok(message.to(mailbox(to)?)))
}

fn tls(channel: &Channel, url: &Url) -> Result<TlsParameters, lettre::transport::smtp::Error> {
    let mut builder = TlsParameters::builder(addresses::host_of(url).into());
    if let Some(pem) = &channel.authority {
        builder = builder
            .certificate_store(CertificateStore::None)
            .add_root_certificate(Certificate::from_pem(pem.as_bytes())?);
    }
    builder.build()
}

pub(super) async fn send(
    channel: &Channel,
    url: &Url,
    letter: &Letter,
    workbook: Option<(String, Vec<u8>)>,
    allowed: &[IpNet],
) -> Result<(), Failure> {
    let domain = channel
        .from
        .iter()
        .filter_map(|own| own.parse::<Mailbox>().ok())
        .map(|own| own.email.domain().to_owned());
    let id = format!("<{}@{}>", letter.id, String::from_iter(domain));
    let message =
        envelope(channel).map_err(Failure::lasting)?.subject(&letter.title).message_id(Some(id));
    let text = SinglePart::plain(letter.text.clone());
    let message = match workbook {
        Some((name, bytes)) => {
            let kind =
                ContentType::parse(files::out::Format::Xlsx.media_type()).expect("it is valid");
            message.multipart(
                MultiPart::mixed()
                    .singlepart(text)
                    .singlepart(Attachment::new(name).body(bytes, kind)),
            )
        }
        None => message.singlepart(text),
    };
    let message = message.map_err(Failure::lasting)?;
    let (tls, port) = match url.scheme() {
        "smtp+plain" => (Tls::None, 25),
        "smtps" => (Tls::Wrapper(tls(channel, url).map_err(Failure::lasting)?), 465),
        _ => (Tls::Required(tls(channel, url).map_err(Failure::lasting)?), 587),
    };
    let mut failure = None;
    for address in addresses::resolve(url, port, allowed).await? {
        let mut server =
            AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(address.ip().to_string())
                .port(address.port())
                .tls(tls.clone());
        if let Some(name) = &channel.username {
            server =
                server.credentials((name, channel.password.as_deref().unwrap_or_default()).into());
        }
        match server.build::<Tokio1Executor>().send(message.clone()).await {
            Ok(_) => return Ok(()),
            Err(error) if error.is_client() => {
                return Err(Failure::passing(
                    error.to_string().replace("internal client error: ", ""),
                ));
            }
            Err(error) if error.is_permanent() => return Err(Failure::lasting(error)),
            Err(error) => failure = Some(Failure::passing(error)),
        }
    }
    Err(failure.expect("there is an address"))
}
