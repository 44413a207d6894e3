//! Folders: who they belong to, and how they go.

use std::path::Path;

use carril_disk::Disk;
use carril_log::{AppendError, Found, Log, LogError};
use carril_wire::{LeaderEpoch, Offset, PartitionId};

use crate::rig::{BATCH, CONFIG, NOW, Rig, all, bases, contents, file, partition, plain};

#[test]
fn empty_partitions_cost_no_sync_and_no_space() {
    let rig = Rig::new(1);
    for index in 0..100 {
        let id = PartitionId { index, ..partition(2) };
        let (mut log, _) = Log::open(&rig.store, "quiet", id, CONFIG, NOW).unwrap();
        assert!(log.begin_checkpoint(Offset(0)).is_none());
    }
    assert_eq!((rig.disk.syncs(), rig.disk.used()), (0, 0));
}

#[test]
fn a_scan_finds_partitions_and_nothing_else() {
    let rig = Rig::new(1);
    for name in ["metadata", "lost+found", "set-aside", "t-01", "-1", "a b-1", ".dot-ted-7"] {
        rig.disk.create_dir(&Path::new("/").join(name)).unwrap();
    }
    let found = |folder: &str, topic: &str, index, topic_id| Found {
        folder: folder.into(),
        topic: topic.into(),
        index,
        topic_id,
    };
    let expected =
        [found(".dot-ted-7", ".dot-ted", 7, None), found("t-0", "t", 0, Some(partition(1).topic))];
    assert_eq!(rig.store.scan().unwrap(), expected);
}

#[test]
fn a_folder_of_another_topic_id_is_refused_and_left_alone() {
    let mut rig = Rig::holding(3);
    let opened = Log::open(&rig.store, "t", partition(2), CONFIG, NOW);
    assert!(
        matches!(opened, Err(LogError::OtherTopic { found, .. }) if found == partition(1).topic)
    );
    rig.fill(1);
    assert_eq!(rig.offsets(), all(0..4));
}

#[test]
fn a_folder_without_an_id_is_set_aside_and_not_adopted() {
    let mut rig = Rig::holding(3);
    rig.disk.remove(&file(&rig.files(".topic")[0].0)).unwrap();
    rig.crash();
    assert!(rig.log.end() == Offset(0) && rig.bytes_set_aside() >= 3 * BATCH);
}

#[test]
fn the_longest_topic_name_can_be_set_aside_and_removed() {
    let (rig, topic) = (Rig::new(1), "n".repeat(249));
    let (id, folder) = (PartitionId { index: 99_999, ..partition(2) }, format!("{topic}-99999"));
    Log::open(&rig.store, &topic, id, CONFIG, NOW).unwrap();
    let kept = rig.store.set_aside(&folder, "a test").unwrap();
    assert_eq!(kept, Path::new("/set-aside/1").join(&folder));
    Log::open(&rig.store, &topic, id, CONFIG, NOW).unwrap();
    rig.store.remove(&folder).unwrap();
    assert_eq!(rig.store.scan().unwrap().len(), 1);
}

#[test]
fn a_removal_leaves_all_of_a_log_or_nothing() {
    for changes in 0..5 {
        let mut rig = Rig::holding(25);
        rig.disk.halt_after(changes);
        let is_removed = rig.store.remove("t-0").is_ok();
        _ = rig.store.sweep();
        rig.power_cut();
        rig.store.scan().unwrap();
        assert!(rig.disk.used() == 0 || (!is_removed && rig.offsets() == all(0..25)));
    }
}

#[test]
fn a_sweep_gives_the_space_back_and_is_tried_again_after_a_failure() {
    let rig = Rig::holding(25);
    rig.store.remove("t-0").unwrap();
    let removed = rig.disk.list(Path::new("/")).unwrap();
    assert_eq!(removed.iter().map(|it| &*it.name).collect::<Vec<_>>(), [".deleted-0.tmp"]);
    rig.disk.halt_after(0);
    assert!(rig.store.sweep().is_err());
    rig.disk.crash();
    assert_eq!([rig.store.sweep().unwrap(), rig.store.sweep().unwrap()], [true, false]);
    assert_eq!((rig.disk.list(Path::new("/")).unwrap().len(), rig.disk.used()), (0, 0));
}

#[test]
fn a_removed_log_and_its_jobs_leave_its_successor_alone() {
    let mut rig = Rig::holding(25);
    rig.log.trim_before(Offset(20));
    let job = rig.log.begin_checkpoint(Offset(25)).unwrap();
    rig.store.remove("t-0").unwrap();
    let (mut successor, _) = Log::open(&rig.store, "t", partition(2), CONFIG, NOW).unwrap();
    successor.append(&mut plain(0), LeaderEpoch(0), NOW).unwrap();
    assert!(matches!(rig.log.finish_sync(job.run()), Err(LogError::Closed)));
    assert!(matches!(rig.append(plain(0)), Err(AppendError::Log(LogError::Closed))));
    assert_eq!((rig.files("").len(), bases(&contents(&successor))), (2, vec![0]));
}
