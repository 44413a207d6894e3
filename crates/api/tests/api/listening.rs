//! Binding addresses.

use std::io::ErrorKind;
use std::net::{TcpListener, TcpStream};

use carril_api::bind;

#[test]
fn localhost_gets_one_port_in_each_family_that_the_machine_has() {
    let listeners = bind(&"localhost:0".parse().unwrap()).unwrap();
    let addresses: Vec<_> = listeners.iter().map(|each| each.local_addr().unwrap()).collect();
    assert_eq!(addresses.len(), 1 + usize::from(TcpListener::bind("[::1]:0").is_ok()));
    for address in &addresses {
        assert_eq!(address.port(), addresses[0].port());
        TcpStream::connect(address).unwrap();
    }
}

#[test]
fn a_port_taken_in_one_family_is_an_error() {
    let taken = TcpListener::bind("[::1]:0").or_else(|_| TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = format!("localhost:{}", taken.local_addr().unwrap().port());
    assert_eq!(bind(&address.parse().unwrap()).unwrap_err().kind(), ErrorKind::AddrInUse);
}
