//! Changes at run time, and their error codes.

use carril_metadata::Overrides;
use carril_metadata::settings::Operation::{Append, Delete, Set, Subtract};
use carril_metadata::settings::ResourceKind::{Cluster, Node, Topic};
use carril_metadata::settings::{Edit, Operation, apply_edits, check_overrides};
use carril_wire::ErrorCode::{self, InvalidConfig, InvalidRequest};

use crate::overrides;

const POLICY: &str = "cleanup.policy";
const THROTTLED: &str = "leader.replication.throttled.replicas";

fn edited(current: &[(&str, &str)], edits: &[(&str, Operation)]) -> Result<Overrides, ErrorCode> {
    let edit = |(name, operation): &(&str, Operation)| Edit {
        name: name.to_string(),
        operation: operation.clone(),
    };
    let edits: Vec<_> = edits.iter().map(edit).collect();
    apply_edits(Topic, &overrides(current), &edits).map_err(|refusal| refusal.code)
}

#[test]
fn the_settings_of_a_streams_topic_are_accepted() {
    let streams = overrides(&[
        (POLICY, "compact,delete"),
        ("retention.ms", "-1"),
        ("segment.bytes", "52428800"),
        ("min.compaction.lag.ms", "0"),
        ("min.cleanable.dirty.ratio", "0.01"),
        ("message.timestamp.type", "CreateTime"),
    ]);
    assert_eq!(check_overrides(Topic, &streams), Ok(()));
}

#[test]
fn kerberos_can_be_timed_but_not_turned_on() {
    let timings = overrides(&[
        ("sasl.kerberos.min.time.before.relogin", "58000"),
        ("sasl.kerberos.ticket.renew.jitter", "0.05"),
        ("sasl.kerberos.ticket.renew.window.factor", "0.8"),
    ]);
    assert_eq!(check_overrides(Node, &timings), Ok(()));
    for name in ["sasl.kerberos.service.name", "sasl.kerberos.principal.to.local.rules"] {
        let refusal = check_overrides(Node, &overrides(&[(name, "kafka")])).unwrap_err();
        assert!(refusal.message.contains("does not enforce"), "{refusal:?}");
    }
}

#[test]
fn a_refusal_has_kafka_s_code_and_the_cause() {
    for (kind, name, value, code, cause) in [
        (Topic, "retension.ms", "1", InvalidConfig, "did you mean retention.ms?"),
        (Topic, "log.roll.hours", "1", InvalidConfig, "did you mean segment.ms?"),
        (Topic, "segment.bytes", "1023", InvalidConfig, "from 1024"),
        (Topic, POLICY, "compact,keep", InvalidConfig, "compact and delete"),
        (Topic, THROTTLED, "0:1,*", InvalidConfig, "PARTITION:NODE"),
        (Topic, "remote.storage.enable", "true", InvalidConfig, "expected false"),
        (Cluster, "retention.ms", "1", InvalidConfig, "did you mean log.retention.ms?"),
        (Cluster, "ssl.cipher.suites", "any", InvalidConfig, "does not enforce"),
        (Cluster, "super.users", "User:me", InvalidRequest, "read-only"),
        (Cluster, "listener.name.ssl.ssl.client.auth", "none", InvalidRequest, "read-only"),
        (Cluster, "log.retention.hours", "1", InvalidRequest, "read-only"),
        (Node, "node.id", "2", InvalidRequest, "read-only"),
        (Node, "min.insync.replicas", "1", InvalidConfig, "cannot differ by node"),
    ] {
        let refusal = check_overrides(kind, &overrides(&[(name, value)])).unwrap_err();
        assert!(refusal.code == code && refusal.message.contains(cause), "{refusal:?}");
    }
}

#[test]
fn edits_leave_other_overrides_alone() {
    let current = [("flush.ms", "1"), ("segment.ms", "2"), ("retention.ms", "3")];
    let edits = [("flush.ms", Delete), ("segment.ms", Set("5".into())), ("never.set", Delete)];
    assert_eq!(
        edited(&current, &edits),
        Ok(overrides(&[("segment.ms", "5"), ("retention.ms", "3")]))
    );
}

#[test]
fn a_list_is_edited_from_its_override_or_else_its_default() {
    for (current, operation, after) in [
        (None, Append("compact".into()), "delete,compact"),
        (None, Subtract("delete".into()), ""),
        (Some("compact"), Append("Compact, delete".into()), "compact,delete"),
        (Some("compact, delete"), Subtract("compact".into()), "delete"),
    ] {
        let current: Vec<_> = current.map(|value| (POLICY, value)).into_iter().collect();
        assert_eq!(edited(&current, &[(POLICY, operation)]), Ok(overrides(&[(POLICY, after)])));
    }
}

#[test]
fn one_bad_edit_refuses_them_all() {
    let after_a_good_one = |bad| edited(&[], &[("flush.ms", Set("1".into())), bad]);
    assert_eq!(after_a_good_one(("flush.ms", Delete)), Err(InvalidRequest));
    assert_eq!(after_a_good_one(("retention.ms", Append("1".into()))), Err(InvalidConfig));
    assert_eq!(after_a_good_one((POLICY, Append("keep".into()))), Err(InvalidConfig));
    assert_eq!(after_a_good_one(("segment.ms", Set("0".into()))), Err(InvalidConfig));
}

#[test]
fn appending_cannot_grow_a_value_without_bound() {
    let replicas = |node| (0..3_000).map(|index| format!("{index}:{node},")).collect::<String>();
    assert!(edited(&[], &[(THROTTLED, Append(replicas(1)))]).is_ok());
    let doubled = edited(&[(THROTTLED, &replicas(1))], &[(THROTTLED, Append(replicas(2)))]);
    assert_eq!(doubled, Err(InvalidConfig));
}

#[test]
fn only_a_delete_may_come_without_a_value() {
    let read = |code, value| {
        Edit::from_wire("a", code, value).map(|edit| edit.operation).map_err(|refusal| refusal.code)
    };
    let expected = [Set("v".into()), Delete, Append("v".into()), Subtract("v".into())];
    assert_eq!([0, 1, 2, 3].map(|code| read(code, Some("v"))), expected.map(Ok));
    assert_eq!(read(1, None), Ok(Delete));
    assert_eq!([read(0, None), read(4, Some("v"))], [Err(InvalidRequest), Err(InvalidRequest)]);
}
