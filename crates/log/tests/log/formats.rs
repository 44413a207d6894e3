//! The stored bytes. A change here needs a new format version.

use carril_disk::{read_file, replace_file};
use carril_log::{Log, LogError};
use carril_wire::checksum;

use crate::rig::{CONFIG, NOW, Rig, file, partition, sequenced};

fn stored() -> Rig {
    let mut rig = Rig::new(1);
    rig.fill_in(3, 9);
    rig.append(sequenced(7, 1, 5)).unwrap();
    rig.fill(1);
    rig.checkpoint();
    rig
}

fn hex(rig: &Rig, name: &str) -> String {
    read_file(&rig.disk, &file(name)).unwrap().unwrap().iter().map(|b| format!("{b:02x}")).collect()
}

#[test]
fn the_files_are_as_they_have_always_been() {
    let rig = stored();
    let names: Vec<_> = rig.files("").into_iter().map(|(name, _)| name).collect();
    let label = format!("{}.topic", partition(1).topic);
    assert!(names.len() == 6 && names.contains(&label));
    let files = ["checkpoint.0", "00000000000000000010.state", "00000000000000000000.marks"];
    assert_eq!(files.map(|name| hex(&rig, name)), [CHECKPOINT, STATE, MARKS]);
}

const CHECKPOINT: &str = "9272c87a010000002a\
    00000016020014d00f80897a80897a1416c8011480897a010600010e0280897a010a0a12140000000000";
const STATE: &str = "b725a2cf0100000013010600010e0280897a010a0a12140000000000";
const MARKS: &str = "d61ce2f70100000060\
    000000000000000200000000000001900000000000000001\
    000000000000000400000000000003200000000000000003\
    000000000000000600000000000004b00000000000000005\
    000000000000000800000000000006400000000000000007";

#[test]
fn a_checkpoint_of_a_newer_format_is_refused() {
    let rig = stored();
    let checked = [3, 0, 0, 0, 0];
    let bytes = [&checksum(&checked).to_be_bytes()[..], &checked].concat();
    replace_file(&rig.disk, &file("checkpoint.1"), &bytes).unwrap();
    let opened = Log::open(&rig.store, "t", partition(1), CONFIG, NOW);
    assert!(matches!(opened, Err(LogError::NewerFormat { version: 3, .. })));
}
