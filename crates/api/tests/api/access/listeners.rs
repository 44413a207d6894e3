//! A client is sent only to the listener by which it came.

use kafka_protocol::messages::*;

use super::requests::find;
use super::stage::Stage;

#[test]
fn every_address_in_a_reply_is_that_of_the_callers_listener() {
    let mut on = Stage::on_carril("listeners");
    on.grant(&super::manual::rights("Describe on group").concat(), &[]);
    for client in [&mut on.admin, &mut on.guest] {
        let ports = [
            client.ask(&MetadataRequest::default()).brokers[0].port,
            client.ask(&DescribeClusterRequest::default()).brokers[0].port,
            client.call(3, &find("listeners-own", 0, 3)).port,
        ];
        assert_eq!(ports, [i32::from(client.stream.peer_addr().unwrap().port()); 3]);
    }
}
