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
fn makers_exchanges_decode_whole_and_not_before() {
    use Framing::{Rtu, Tcp};
    for (name, address, nth, framing, asked, answered, expected) in [
        ("jxct-nh3", 1, 1, Rtu, "01 03 00 06 00 01 64 0B", "01 03 02 00 BD 78 35", "nh3 18.9 ppm"),
        (
            "jxct-nh3",
            1,
            0,
            Rtu,
            "01 03 00 00 00 02 C4 0B",
            "01 03 04 02 92 FF 9B 5A 3D",
            "humidity 65.8 %; temperature -10.1 degC",
        ),
        (
            "renke-wind-speed",
            1,
            0,
            Rtu,
            "01 03 00 00 00 01 84 0A",
            "01 03 02 00 56 38 7A",
            "wind_speed 8.6 m/s",
        ),
        (
            "seeed-nh3",
            15,
            0,
            Rtu,
            "0F 03 20 00 00 02 CE E5",
            "0F 03 04 3C BB 08 2F 2F 9A",
            "nh3 0.02283105 ppm",
        ),
        (
            "jxct-nh3",
            1,
            1,
            Tcp,
            "00 01 00 00 00 06 01 03 00 06 00 01",
            "00 01 00 00 00 05 01 03 02 00 BD",
            "nh3 18.9 ppm",
        ),
    ] {
        let (profile, answered) = (Profile::built_in(name).unwrap(), hex(answered));
        let request = Request::all_for(&profile, address)[nth];
        assert_eq!(framing.request(&request, 1), hex(asked));
        assert!(
            (0..answered.len())
                .all(|cut| framing.find_reply(&request, 1, &answered[..cut]).is_none())
        );
        let samples = request
            .samples(&profile, &framing.find_reply(&request, 1, &answered).unwrap().0.unwrap());
        assert_eq!(listed(&Decoded { samples, problems: Vec::new() }).join("; "), expected);
    }
    let (request, refusal) = (
        Request { address: 1, table: Table::Holding, start: 0, count: 1 },
        hex("00 02 00 00 00 03 01 83 02"),
    );
    assert_eq!(CRC.checksum(b"123456789"), 0x4B37);
    assert_eq!(Rtu.find_reply(&request, 0, &hex("01 83 02 C0 F1")).unwrap().0, Err(Exception(2)));
    assert_eq!(Tcp.find_reply(&request, 2, &refusal).unwrap().0, Err(Exception(2)));
    assert_eq!(Tcp.find_reply(&request, 3, &refusal), None);
}

#[test]
fn a_current_loop_tells_faults_from_amounts() {
    let channel = "quantity = 'h2s', register = 0, scale = 0.001, span = [0, 100], levels = [{milliamps = [1.8, 2.2], flag = 'warmup'}]";
    for (microamps, expected) in [
        (12_000, "50 ppm"),
        (3900, "-0.625 ppm"),
        (20_500, "103.125 ppm over_range"),
        (3700, "-1.875 ppm invalid"),
        (3500, "- ppm fault"),
        (21_500, "- ppm fault"),
        (2000, "- ppm warmup"),
    ] {
        assert_eq!(read(&[channel], &[microamps]), [format!("h2s {expected}")]);
    }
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
        is_tcp: bool,
        registers in vec(any::<u16>(), 1..126),
        noise in vec(any::<u8>(), 0..20),
    ) {
        let request = Request { address, table: Table::Input, start, count: registers.len() as u16 };
        let framing = if is_tcp { Framing::Tcp } else { Framing::Rtu };
        let (sent, reply) = (framing.request(&request, 0), Ok(registers));
        let heard = [&sent[..], &noise, &framing.reply(&request, 0, &reply), &[0]].concat();
        prop_assert_eq!(framing.find_reply(&request, 0, &heard), Some((reply, &noise[..])));
        prop_assert_eq!(framing.find_reply(&request, 0, &heard[..heard.len() - 2]), None);
        prop_assert_eq!(framing.take_request(&mut [noise, sent].concat()), Some((request, 0)));
    }
}
