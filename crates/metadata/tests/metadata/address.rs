//! `HOST:PORT`.

use carril_metadata::Address;

#[test]
fn an_address_prints_as_it_was_typed() {
    for (text, host, port) in [
        ("localhost:9092", "localhost", 9092),
        ("my_broker-1.example.com:65535", "my_broker-1.example.com", 65535),
        ("10.0.0.1:0", "10.0.0.1", 0),
        ("[::1]:9092", "::1", 9092),
        (":9092", "", 9092),
    ] {
        let address: Address = text.parse().unwrap();
        assert_eq!((&*address.host, address.port), (host, port));
        assert_eq!(address.to_string(), text);
    }
}

#[test]
fn anything_else_is_refused() {
    let no_port = ["", "9092", "host", "host:", "host:65536", "host:-1", "host:http", "[::1]"];
    let bad_host = ["::1:9092", "[host]:1", "a b:1", "a\nb:1", "http://a:1", "a:1,b:2"];
    for text in no_port.into_iter().chain(bad_host) {
        assert!(text.parse::<Address>().is_err(), "{text}");
    }
}
