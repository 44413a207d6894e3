//! Flags, variables, their precedence, and settings that conflict.

use std::os::unix::ffi::OsStringExt;

use super::*;
use crate::config::flags::FLAGS;

#[test]
fn no_configuration_is_needed() {
    assert_eq!(serve("", &["PATH=/bin", "KAFKA_NODE_ID=7"]), Ok(Startup::default()));
}

#[test]
fn each_flag_is_also_a_variable_and_a_key() {
    let values = ["d", "a:1", "b:2", "c:3", "0", "e:4", "f:5", "0@f:5", "east", "json", "warn"];
    assert_eq!(values.len(), FLAGS.len());
    let each = || FLAGS.iter().zip(values);
    let expected = startup(&each().map(|(flag, value)| (flag.setting, value)).collect::<Vec<_>>());

    let flags: String = each().map(|(flag, value)| format!(" --{} {value}", flag.name)).collect();
    assert_eq!(serve(&flags, &[]), expected);
    let keys: String = each().map(|(flag, value)| format!("{} = '{value}'\n", flag.name)).collect();
    assert_eq!(file(keys), expected);
    let variables: Vec<_> = each()
        .map(|(flag, value)| {
            format!("CARRIL_{}={value}", flag.name.replace('-', "_").to_uppercase())
        })
        .collect();
    assert_eq!(serve("", &variables.iter().map(String::as_str).collect::<Vec<_>>()), expected);
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let text = "node-id = 1\nrack = 'file'\n[settings]\nnum.partitions = 1\ncarril.max.groups = 1";
    let variables = ["CARRIL_NODE_ID=2", "CARRIL_NUM_PARTITIONS=2", "CARRIL_MAX_GROUPS=2"];
    let settings =
        serve_with(text, "--node-id 3 --set num.partitions=3", &variables).unwrap().settings();
    assert_eq!((settings.node_id.0, settings.num_partitions, settings.max_groups), (3, 3, 2));
    assert_eq!(settings.broker_rack.as_deref(), Some("file"));
}

#[test]
fn a_stronger_source_wins_in_any_unit() {
    let loaded = serve_with("settings.log.retention.ms = 5", "--set log.retention.hours=1", &[]);
    assert_eq!(loaded, startup(&[("log.retention.hours", "1")]));
}

#[test]
fn the_config_flag_beats_the_config_variable() {
    assert_eq!(serve_with("not toml", "--config /dev/null", &[]), Ok(Startup::default()));
}

#[test]
fn a_repeated_flag_takes_its_last_value() {
    let loaded = serve("--rack a --set num.partitions=x --rack b --set num.partitions=2", &[]);
    assert_eq!(loaded, startup(&[("broker.rack", "b"), ("num.partitions", "2")]));
}

#[test]
fn one_source_cannot_give_a_setting_under_two_names() {
    assert_refused(
        serve("--listen a:1 --set listeners=b:2", &[]),
        "--set",
        "already set by --listen",
    );
    let both = serve("", &["CARRIL_DATA_DIR=a", "CARRIL_LOG_DIRS=b"]);
    assert_refused(both, "CARRIL_LOG_DIRS", "already set by CARRIL_DATA_DIR");
}

#[test]
fn a_bad_flag_is_named() {
    assert_refused(serve("--listen 9092", &[]), "--listen", "\"9092\": expected one HOST:PORT");
    assert_refused(serve("--node-id -1", &[]), "--node-id", "from 0");
    assert_refused(serve("--set num.partitions", &[]), "--set", "write NAME=VALUE");
    assert_refused(serve("--set num.partition=4", &[]), "--set", "did you mean num.partitions?");
    assert_refused(serve("--config no\nsuch", &[]), r"no\nsuch", "check the path");
}

#[test]
fn a_mistyped_variable_gets_a_suggestion() {
    for (typed, cause) in [
        ("CARRIL_DATADIR", "did you mean CARRIL_DATA_DIR?"),
        ("CARRIL_NUM_PARTITION", "did you mean CARRIL_NUM_PARTITIONS?"),
        ("CARRIL_CARRIL_MAX_GROUPS", "did you mean CARRIL_MAX_GROUPS?"),
        ("CARRIL_CONFG", "did you mean CARRIL_CONFIG?"),
        ("CARRIL_BROKER_ID", "did you mean CARRIL_NODE_ID?"),
        ("CARRIL_PORT", "did you mean CARRIL_LISTENERS?"),
        ("CARRIL_SASL_JAAS_CONFIG", "does not enforce"),
        ("CARRIL_XYZZY", "unset it"),
    ] {
        assert_refused(serve("", &[&format!("{typed}=1")]), typed, cause);
    }
}

#[test]
fn empty_variables_and_those_from_kubernetes_are_passed_over() {
    let variables = [
        "CARRIL_LISTEN=",
        "CARRIL_SERVICE_HOST=10.0.0.7",
        "CARRIL_SERVICE_PORT=9092",
        "CARRIL_SERVICE_PORT_KAFKA=9092",
        "CARRIL_PORT=tcp://10.0.0.7:9092",
        "CARRIL_PORT_9092_TCP=tcp://10.0.0.7:9092",
        "CARRIL_PORT_9092_TCP_ADDR=10.0.0.7",
        "CARRIL_HTTP_SERVICE_HOST=10.0.0.8",
        "CARRIL_HTTP_PORT=tcp://10.0.0.8:9192",
        "CARRIL_0_PORT_9092_TCP_PORT=9092",
    ];
    assert_eq!(serve("", &variables), Ok(Startup::default()));
}

#[test]
fn only_our_own_variables_must_be_utf8() {
    let with =
        |name: &str| load(&ServeArgs::default(), [(name.into(), OsString::from_vec(vec![0xff]))]);
    assert!(with("OTHER").is_ok());
    assert_eq!(with("CARRIL_RACK").unwrap_err().to_string(), "CARRIL_RACK: its value is not UTF-8");
}

#[test]
fn no_variable_stands_for_two_settings() {
    let mut meanings = BTreeMap::new();
    for (variable, setting) in variables::known() {
        assert_eq!(*meanings.entry(variable).or_insert(setting), setting);
    }
}

#[test]
fn settings_that_cannot_work_together_are_refused() {
    for (flags, place, cause) in [
        ("--voters 1@a:1", "--voters", "add --peer-listen"),
        ("--peer-advertise a:1", "--peer-advertise", "add --peer-listen"),
        ("--peer-listen :1 --voters 1@a:1,2@a:1", "--voters", "two voters are at a:1"),
        ("--peer-listen :1 --voters 1@0.0.0.0:1", "--voters", "nobody can connect"),
        ("--advertise [::]:9092", "--advertise", "nobody can connect to [::]:9092"),
        ("--advertise a:0", "--advertise", "a real host and port"),
        ("--listen=", "--listen", "listeners is empty"),
        ("--listen :9192", "--listen", "both use port 9192"),
        ("--peer-listen localhost:9092", "--peer-listen", "both use port 9092"),
        ("--data-dir ~/data", "--data-dir", "full path"),
        ("--set broker.session.timeout.ms=500", "--set", "must be below"),
        ("--set group.max.session.timeout.ms=5", "--set", "must be at most"),
        ("--set queued.max.request.bytes=4096", "--set", "socket.request.max.bytes must be"),
    ] {
        assert_refused(serve(flags, &[]), place, cause);
    }
}

#[test]
fn listeners_may_share_port_zero_or_a_port_on_different_hosts() {
    assert!(serve("--listen :0 --http :0 --peer-listen :0", &[]).is_ok());
    assert!(serve("--listen 127.0.0.1:7 --peer-listen 127.0.0.2:7", &[]).is_ok());
}
