//! Listeners, secrets, and security settings that cannot work together.

use carril_metadata::Image;
use carril_metadata::settings::{
    ClientAuth, SaslMechanism, SecurityProtocol, Source, ValueType, describe_node,
};

use super::*;

const KEYS: &str = "--set ssl.keystore.location=k --set ssl.truststore.location=t";

fn listeners(flags: &str) -> Vec<String> {
    let endpoints = serve(flags, &[]).unwrap().settings().endpoints();
    endpoints.iter().map(|at| format!("{} {} {}", at.name, at.protocol, at.address)).collect()
}

fn secret_file(text: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn listeners_add_up_and_the_last_of_one_name_wins() {
    assert_eq!(listeners("--listen a:1 --listen b:2"), ["PLAINTEXT PLAINTEXT b:2"]);
    let flags = "--listen sasl_plaintext://a:1,b:2 --listen In://c:3 --listen PLAINTEXT://d:4 \
                 --set listener.security.protocol.map=in:sasl_plaintext";
    let all =
        ["SASL_PLAINTEXT SASL_PLAINTEXT a:1", "IN SASL_PLAINTEXT c:3", "PLAINTEXT PLAINTEXT d:4"];
    assert_eq!(listeners(flags), all);
}

#[test]
fn a_prefixed_setting_holds_for_its_listener_alone() {
    let flags = format!(
        "{KEYS} --listen SSL://:1,SASL_SSL://:2,MY_OWN://:3 --set ssl.client.auth=required \
         --set listener.security.protocol.map=MY_OWN:SASL_SSL \
         --set listener.name.MY_OWN.sasl.enabled.mechanisms=plain"
    );
    let variables =
        ["CARRIL_LISTENER_NAME_MY_OWN_SSL_CLIENT_AUTH=requested", "CARRIL_CLIENT_USER=a"];
    let endpoints = serve(&flags, &variables).unwrap().settings().endpoints();
    let client_auth: Vec<_> =
        endpoints.iter().map(|at| at.tls.as_ref().unwrap().client_auth).collect();
    assert_eq!(client_auth, [ClientAuth::Required, ClientAuth::None, ClientAuth::Requested]);
    assert_eq!((endpoints[0].mechanisms.len(), endpoints[1].mechanisms.len()), (0, 3));
    assert_eq!(endpoints[2].mechanisms, [SaslMechanism::Plain]);
    assert_eq!(endpoints[2].protocol, SecurityProtocol::SaslSsl);
}

#[test]
fn acls_are_on_once_a_client_can_have_a_name_or_an_authorizer_is_set() {
    for (flags, is_enforced) in [
        ("", false),
        ("--listen SSL://:1", false),
        ("--set ssl.client.auth=required --set authorizer.class.name=", false),
        ("--listen SSL://:1 --set ssl.client.auth=requested", true),
        ("--listen :1 --listen SASL_PLAINTEXT://:2", true),
        (
            "--set authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            true,
        ),
    ] {
        let settings = serve(&format!("{KEYS} {flags}"), &[]).unwrap().settings();
        assert_eq!(settings.enforces_acls(), is_enforced, "{flags}");
    }
}

#[test]
fn a_listener_that_cannot_work_is_refused_with_what_to_change() {
    for (flags, place, cause) in [
        ("--listen SSL://:1", "--listen", "set ssl.keystore.location"),
        ("--listen OUT://:1", "--listen", "add OUT:PROTOCOL to listener.security.protocol.map"),
        ("--listen peer://:1", "--listen", "the name PEER is taken"),
        ("--listen :1 --listen SSL://a:1", "--listen", "two listeners both use port 1"),
        ("--listen a:1,b:2", "--listen", "each name once"),
        ("--listen SASL_PLAINTEXT://:1 --advertise a:1", "--advertise", "NAME is SASL_PLAINTEXT"),
        ("--set listener.name.sls.ssl.client.auth=required", "--set", "no listener SLS"),
        ("--set listener.name.plaintext.super.users=User:a", "--set", "for all listeners"),
        ("--set listener.name.http.sasl.enabled.mechanisms=PLAIN", "--set", "has no SASL"),
        ("--listen SASL_PLAINTEXT://:1 --set sasl.enabled.mechanisms=", "--set", "no mechanism"),
        ("--set sasl.enabled.mechanisms=GSSAPI", "--set", "a list out of PLAIN"),
        ("--set ssl.keystore.type=JKS", "--set", "expected PEM"),
        ("--set ssl.keystore.password=a", "--set", "unencrypted PEM"),
        ("--set carril.http.tls=true", "--set", "listener HTTP has no certificate"),
        (
            "--listen SSL://:1 --set ssl.keystore.location=k --set ssl.client.auth=required",
            "--listen",
            "set ssl.truststore.location",
        ),
        (
            "--listen SASL_PLAINTEXT://:1 --set sasl.enabled.mechanisms=OAUTHBEARER \
             --set sasl.oauthbearer.expected.issuer=a",
            "--set",
            "set sasl.oauthbearer.jwks.endpoint.url and sasl.oauthbearer.expected.audience",
        ),
        (
            "--set sasl.oauthbearer.jwks.endpoint.url=file:/keys.json \
             --set sasl.oauthbearer.expected.issuer=a",
            "--set",
            "no token can be checked yet: set sasl.oauthbearer.expected.audience",
        ),
    ] {
        assert_refused(serve(flags, &[]), place, cause);
    }
}

#[test]
fn roles_and_peers_that_are_half_set_up_are_refused() {
    for (setting, cause) in [
        ("carril.admin.user=a", "set carril.admin.password.file"),
        ("carril.admin.password=a", "set carril.admin.user"),
        ("carril.admin.user=ANONYMOUS", "choose another"),
        ("super.users=alice", "User:NAME"),
        ("super.users=User:a,User:b", "User:NAME;User:NAME"),
        ("authorizer.class.name=my.Own", "StandardAuthorizer or kafka"),
        ("carril.peer.tls=true", "could pass as a node's"),
        ("carril.peer.principals=User:a", "set carril.peer.tls=true"),
        ("carril.peer.optional=secret", "only what is turned on"),
    ] {
        assert_refused(serve(&format!("{KEYS} --set {setting}"), &[]), "--set", cause);
    }
}

#[test]
fn a_secret_is_read_from_its_file_and_either_form_beats_a_weaker_source() {
    let (password, peers) =
        (secret_file(" a b\r\n"), secret_file("0123456789abcdef\nfedcba9876543210\n"));
    let flags = format!(
        "--set carril.admin.user=a --set carril.admin.password.file={} --set carril.peer.secret.file={}",
        password.path().display(),
        peers.path().display()
    );
    let security = serve(&flags, &["CARRIL_ADMIN_PASSWORD=weaker"]).unwrap().settings().security;
    assert_eq!(security.admin_password.unwrap().expose(), " a b");
    assert_eq!(security.peer_secrets.0[1].expose(), "fedcba9876543210");
    let both = serve(&format!("{flags} --set carril.admin.password=b"), &[]);
    assert_refused(both, "--set", "already set");
}

#[test]
fn no_mistake_repeats_a_secret() {
    let from_file = |name, text: &[u8]| {
        let file = secret_file(text);
        serve(&format!("--set {name}.file={}", file.path().display()), &[])
    };
    for outcome in [
        serve("--set carril.peer.secret=hunter2", &[]),
        serve("--set carril.admin.password:hunter2", &[]),
        serve("--set carril.admin.password:hunter2=", &[]),
        serve("--set carril.admin.pasword=hunter2", &[]),
        serve("--set carril.admin.password.file=hunter2", &[]),
        serve("--set listener.name.a.plain.sasl.jaas.config=hunter2", &[]),
        serve("", &["CARRIL_ADMIN_PASSWORD=hunter2\t"]),
        serve("", &["CARRIL_ADMIN_PASWORD=hunter2"]),
        file("[settings]\ncarril.admin.password = hunter2"),
        file("[settings]\ncarril.admin.password = \"hunter2\\q\""),
        file("[settings]\ncarril.admin.password hunter2"),
        file("carril.admin.password = 'hunter2'"),
        from_file("carril.admin.password", b"hunter2\nhunter2\n"),
        from_file("carril.admin.password", b"hunter2\xff"),
        from_file("carril.admin.password", b"\n"),
        from_file("carril.peer.secret", b"hunter2"),
    ] {
        let error = outcome.unwrap_err();
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_secret_is_described_and_debugged_without_its_value() {
    let variables = [
        "CARRIL_ADMIN_USER=a",
        "CARRIL_ADMIN_PASSWORD=hunter2",
        "CARRIL_PEER_SECRET=hunter2hunter2hunter2",
        "CARRIL_LISTENER_NAME_PEER_SSL_KEYSTORE_LOCATION=k",
    ];
    let startup = serve("", &variables).unwrap();
    let described = describe_node(&startup, &Image::default());
    assert!(!format!("{startup:?} {:?} {described:?}", startup.settings()).contains("hunter2"));
    let find = |name| described.iter().find(|setting| setting.name == name).unwrap();
    let password = find("carril.admin.password");
    assert!(password.is_sensitive && password.read_only && password.value.is_none());
    assert_eq!((password.source, password.value_type), (Source::Startup, ValueType::Password));
    assert_eq!(find("listener.name.peer.ssl.keystore.location").value.as_deref(), Some("k"));
}

#[test]
fn the_manual_s_listeners_are_accepted() {
    let page = include_str!("../../../../../docs/configuration.md");
    let example = page.split("```toml\n").nth(2).unwrap().split("```").next().unwrap();
    let endpoints = file(example).unwrap().settings().endpoints();
    assert_eq!(endpoints[0].mechanisms, [SaslMechanism::ScramSha512]);
    assert!(endpoints[0].tls.is_none() && endpoints[1].tls.is_some());
}
