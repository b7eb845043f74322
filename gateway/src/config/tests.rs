use super::*;

const START: &str = "spool = 'spool'\n[uplink]\nserver = 'http://127.0.0.1:1'\ntoken = 'secret'\n";

const COIL: &str = "[[serial.coil]]\nsiren = 'yard'\ncoil = 0\n";
const THRESHOLD: &str = "[[threshold]]\nquantity = 'h2s'\nabove = 10\nsiren = 'yard'\n";

fn error(text: &str) -> String {
    crate::process::choose_tls_provider();
    let config = Config::from_toml(TomlFile::new("gateway.toml".as_ref(), text.into()));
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
        (String::new(), "accepted"),
        (format!("{port}{modbus}{port}{modbus}"), "line 10: /dev/ttyUSB0 appears twice"),
        (format!("{port}{COIL}{THRESHOLD}"), "accepted"),
        (THRESHOLD.into(), "line 5: no coil and no [[program]] has the siren \"yard\""),
        (format!("{port}{COIL}{THRESHOLD}unit = 'degC'"), "line 10: "),
        (format!("{port}{COIL}{THRESHOLD}clear_below = 11"), "`clear_below` is not the higher"),
        (format!("{port}{}{COIL}", device("winsen-ze03")), "line 10: a coil needs a port"),
        ("[[program]]\nsiren = 'yard'\ncommand = ['horn']".into(), "there is no program"),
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

#[test]
fn a_server_can_name_no_program_and_no_file_outside_the_folder() {
    let config = Config::from_toml(TomlFile::new("gateway.toml".as_ref(), START.into())).unwrap();
    let feed = |profile| format!("[[broker]]\nhost = 'a'\nfeed = [{{ profile = '{profile}' }}]");
    for (text, expected) in [
        (
            "\n[[program]]\nsiren = 'a'\ncommand = ['/bin/sh']".into(),
            "line 2: [[program]] can be set only",
        ),
        ("[uplink]\nca_file = 'ca.pem'".into(), "`ca_file` can be set only"),
        ("[uplink]\nserver = 'http://airshed.example.org'".into(), "unencrypted"),
        (feed("../other.toml"), "only files within"),
        (feed("/etc/other.toml"), "only files within"),
    ] {
        for outcome in [check_published(&text), config.plan(&text).map(drop)] {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }
    for text in [feed("own.toml"), THRESHOLD.into()] {
        assert!(check_published(&text).is_ok() && config.plan(&text).is_err());
    }
}
