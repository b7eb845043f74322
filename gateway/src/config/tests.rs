use super::*;

const START: &str = "spool = 'spool'\n[uplink]\nserver = 'http://127.0.0.1:1'\ntoken = 'secret'\n";

fn error(text: &str) -> String {
    crate::process::choose_tls_provider();
    let config = Config::from_toml(&TomlFile::new("gateway.toml".as_ref(), text.into()));
    config.err().map_or("accepted".into(), |error| error.to_string())
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let port = "[[serial]]\nport = '/dev/ttyUSB0'\n";
    let device =
        |profile: &str| format!("[[serial.device]]\nstation = 'north'\nprofile = '{profile}'\n");
    let modbus = device("airshed-station");
    for (rest, expected) in [
        (format!("{port}{modbus}"), "accepted"),
        (format!("{port}buad = 9600\n{modbus}"), "gateway.toml, line 7: unknown field `buad`"),
        (format!("{port}poll = 'often'\n{modbus}"), "line 7: "),
        (format!("{port}poll = '0s'\n{modbus}"), "line 5: `poll` must be"),
        (format!("{port}{}", device("winsen")), "line 7: unknown profile \"winsen\""),
        (
            format!("{port}{modbus}{modbus}"),
            "line 10: another device on this port has the address 1",
        ),
        (
            format!("{port}{modbus}{}", device("winsen-ze03")),
            "line 10: only Modbus devices can share",
        ),
        (port.into(), "line 5: this port has no [[serial.device]]"),
        ("[mqtt]\n".into(), "line 5: nobody could connect"),
        (String::new(), "there is no source"),
    ] {
        let error = error(&format!("{START}{rest}"));
        assert!(error.contains(expected), "{rest}: {error}");
    }
}

#[test]
fn a_token_is_never_sent_unencrypted_or_quoted() {
    assert!(
        error(&START.replace("127.0.0.1:1", "airshed.example.org"))
            .contains("line 2: http://airshed.example.org/ would carry")
    );
    assert!(!error(&START.replace("token", "tokn")).contains("secret"));
}
