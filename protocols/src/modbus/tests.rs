use proptest::{collection::vec, prelude::*};

use super::*;
use crate::{
    Decoded,
    testing::{hex, listed, seeded},
};

fn profile(channels: &[&str]) -> Profile {
    let text = format!("protocol = 'modbus'\nchannel = [{{{}}}]", channels.join("}, {"));
    Profile::from_toml("test", &text).unwrap()
}

fn read(channels: &[&str], registers: &[u16]) -> Vec<String> {
    let profile = profile(channels);
    let samples = Request::all_for(&profile, 1)[0].samples(&profile, registers);
    listed(&Decoded { samples, problems: Vec::new() })
}

#[test]
fn a_makers_exchange_decodes() {
    let profile = profile(&["quantity = 'nh3', register = 6, scale = 0.1"]);
    let request = Request::all_for(&profile, 1)[0];
    assert_eq!(rtu::request(&request), hex("01 03 00 06 00 01 64 0B"));
    let (reply, _) = rtu::find_reply(&request, &hex("01 03 02 00 BD 78 35")).unwrap();
    assert_eq!(request.samples(&profile, &reply.unwrap())[0].value, Some(18.9));
    assert_eq!(rtu::find_reply(&request, &hex("01 83 02 C0 F1")).unwrap().0, Err(Exception(2)));
}

#[test]
fn a_signed_register_reads_negative() {
    let channel =
        "quantity = 'temperature', register = 0, type = 'i16', scale = 0.1, faults = [0x8000]";
    assert_eq!(read(&[channel], &[0xFFF3]), ["temperature -1.3 degC"]);
    assert_eq!(read(&[channel], &[0x8000]), ["temperature - degC fault"]);
}

#[test]
fn floats_come_in_four_orders() {
    let float = |order: &str, words: [u16; 2]| {
        read(&[&format!("quantity = 'h2s', register = 0, type = 'f32', order = '{order}'")], &words)
    };
    assert_eq!(float("CDAB", [0x0000, 0x4148]), ["h2s 12.5 ppm"]);
    for (order, words) in [
        ("ABCD", [0x4145, 0x70A4]),
        ("CDAB", [0x70A4, 0x4145]),
        ("BADC", [0x4541, 0xA470]),
        ("DCBA", [0xA470, 0x4541]),
    ] {
        assert_eq!(float(order, words), ["h2s 12.34 ppm"]);
    }
}

#[test]
fn one_nan_is_a_fault_and_the_rest_is_read() {
    let channels = [
        "quantity = 'h2s', register = 0, type = 'f32'",
        "quantity = 'nh3', register = 2, type = 'f32'",
    ];
    assert_eq!(read(&channels, &[0x7FC0, 0, 0x3F99, 0x999A]), ["h2s - ppm fault", "nh3 1.2 ppm"]);
}

#[test]
fn a_hole_in_the_registers_is_not_read() {
    let channels = [
        "quantity = 'a', register = 0",
        "quantity = 'b', register = 6",
        "quantity = 'c', register = 1",
    ];
    let spans: Vec<_> =
        Request::all_for(&profile(&channels), 1).iter().map(|r| (r.start, r.count)).collect();
    assert_eq!(spans, [(0, 2), (6, 1)]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn frames_are_found_behind_an_echo_and_noise(
        address in 1..248u8,
        start: u16,
        registers in vec(any::<u16>(), 1..126),
        noise in vec(any::<u8>(), 0..20),
    ) {
        let request = Request { address, table: Table::Input, start, count: registers.len() as u16 };
        let (sent, reply) = (rtu::request(&request), Ok(registers));
        let heard = [&sent[..], &noise, &rtu::reply(&request, &reply), &[0]].concat();
        prop_assert_eq!(rtu::find_reply(&request, &heard), Some((reply, &noise[..])));
        prop_assert_eq!(rtu::find_reply(&request, &heard[..heard.len() - 2]), None);
        prop_assert_eq!(rtu::take_request(&mut [noise, sent].concat()), Some(request));
    }
}
