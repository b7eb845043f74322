//! A device that sends frames, by itself or when asked.

use std::{convert::Infallible, io};

use protocols::{Decoded, StreamDecoder};
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, timeout, timeout_at},
};

use super::{Line, Link, receive};
use crate::{intake::Intake, problems::Problems};

/// Polls without a reading before that is reported.
const PATIENCE: u32 = 3;

pub async fn read(
    link: &mut dyn Link,
    line: &Line,
    intake: &Intake,
    problems: &Problems,
) -> io::Result<Infallible> {
    let device = &line.devices[0];
    let mut decoder = StreamDecoder::new(device.profile.clone());
    let (mut bytes, mut due, mut unanswered) = (Vec::new(), Instant::now(), 0);
    loop {
        // A device that pushes its readings never falls due, and so is never asked.
        let Ok(received) = timeout_at(due, receive(link, &mut bytes)).await else {
            if let Some(request) = decoder.request() {
                timeout(line.timeout, link.write_all(request)).await??;
            }
            if unanswered >= PATIENCE {
                problems.report(
                    "no readings are coming; check the power, the wiring and the baud rate",
                );
            }
            (due, unanswered) = (Instant::now() + line.poll, unanswered + 1);
            continue;
        };
        received?;
        let mut decoded = Decoded::default();
        decoder.push(&std::mem::take(&mut bytes), &mut decoded);
        problems.report_all(decoded.problems);
        if !decoded.samples.is_empty() {
            if std::mem::take(&mut unanswered) == 0 {
                due = Instant::now() + line.poll;
            }
            intake.keep_unconfirmed(&device.station, &line.port, decoded.samples).await;
        }
    }
}
