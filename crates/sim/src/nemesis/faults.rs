//! What befalls processes, disks, clocks and the network. Each fault ends by itself.

use std::ops::Range;

use carril_wire::NodeId;
use futures_util::future::join_all;
use tokio::time::sleep;

use super::{Claim, Nemesis};
use crate::trace::note;

/// From too short for anyone to notice, to longer than a session.
const OUTAGE_MS: [Range<u64>; 3] = [1..100, 100..2000, 2000..6000];

impl Nemesis {
    pub(super) async fn crash(&self) -> Option<()> {
        let claim = self.claim(self.victim()?)?;
        self.kill(&claim);
        claim.release_after(self.outage()?).await;
        Some(())
    }

    pub(super) async fn restart(&self) -> Option<()> {
        let claim = self.claim(self.victim()?)?;
        claim.machine.stop().await;
        claim.release_after(self.outage()?).await;
        Some(())
    }

    pub(super) async fn power_cut(&self) -> Option<()> {
        self.review_losses().await?;
        self.cut_power(self.victim()?).await
    }

    pub(super) async fn wipe(&self) -> Option<()> {
        self.review_losses().await?;
        let claim = self.claim(self.victim()?)?;
        self.firm_voters().filter(|voters| voters.len() >= 3)?;
        self.admit_loss(&[claim.machine.id])?;
        self.kill(&claim);
        claim.machine.wipe();
        claim.release_after(self.outage()?).await;
        Some(())
    }

    /// The bit rots while the node is down: a running one trusts what it has just written.
    pub(super) async fn flip_bit(&self) -> Option<()> {
        self.review_losses().await?;
        let claim = self.claim(self.victim()?)?;
        if self.draw(fastrand::Rng::bool) {
            claim.machine.stop().await;
        }
        self.kill(&claim);
        if let Some((path, size)) = self.pick(&claim.machine.log_files())
            && self.admit_loss(&[claim.machine.id]).is_some()
        {
            let bit = self.draw(|rng| rng.u64(..size * 8));
            note!("flip bit {bit} of {path:?} on {}", claim.machine.id);
            claim.machine.disk().flip_bit(&path, bit).expect("the file is that long");
        }
        claim.release_after(self.outage()?).await;
        Some(())
    }

    /// The disk stops in the middle of some operation, and the process or the machine follows.
    pub(super) async fn dying_disk(&self) -> Option<()> {
        self.review_losses().await;
        let claim = self.claim(self.victim()?)?;
        note!("the disk of {} halts", claim.machine.id);
        claim.machine.excuse_failure();
        claim.machine.disk().halt_after(self.draw(|rng| rng.u32(..30)));
        self.cluster.eventually(self.span(100..1500), || !claim.machine.is_running()).await;
        self.kill(&claim);
        if self.admit_loss(&[claim.machine.id]).is_some() {
            claim.machine.cut_power();
        }
        claim.release_after(self.outage()?).await;
        Some(())
    }

    pub(super) async fn crash_all(&self) -> Option<()> {
        self.review_losses().await;
        let ids = self.cluster.ids();
        let claims = ids.iter().map(|id| self.claim(*id)).collect::<Option<Vec<_>>>()?;
        claims.iter().for_each(|claim| self.kill(claim));
        if self.draw(fastrand::Rng::bool) && self.admit_loss(&ids).is_some() {
            self.forfeit_unsynced();
            claims.iter().for_each(|claim| claim.machine.cut_power());
        }
        join_all(claims.into_iter().map(|claim| claim.release_after(0..2000))).await;
        Some(())
    }

    /// A leader loses its followers one by one, and then its power.
    pub(super) async fn last_replica_fails(&self) -> Option<()> {
        let (id, partition) = self.any_partition()?;
        let leader = partition.leader?;
        let followers = partition.isr.iter().filter(|node| **node != leader);
        let links: Vec<_> = followers.map(|&follower| (leader, follower)).collect();
        self.review_losses().await?;
        self.cluster.network.cut(&links);
        let is_alone = || self.cluster.image().partition(id).is_some_and(|p| p.isr == [leader]);
        self.cluster.eventually(self.span(500..4000), is_alone).await;
        sleep(self.span(0..500)).await;
        self.cluster.network.heal(&links);
        self.cut_power(leader).await
    }

    pub(super) async fn isolate(&self) -> Option<()> {
        let node = self.victim()?;
        let mut links = self.cluster.border(&[node]);
        match self.draw(|rng| rng.u32(..4)) {
            0 => links.retain(|(from, _)| *from == node),
            1 => links.retain(|(_, to)| *to == node),
            _ => {}
        }
        self.cut(&links).await
    }

    pub(super) async fn cut_link(&self) -> Option<()> {
        let (a, b) = (self.victim()?, self.pick(&self.cluster.ids())?);
        let links = [(a, b), (b, a)];
        self.cut(&links[self.pick(&[0..1, 1..2, 0..2])?]).await
    }

    pub(super) async fn split(&self) -> Option<()> {
        let side = [self.victim()?, self.pick(&self.cluster.ids())?];
        self.cut(&self.cluster.border(&side)).await
    }

    pub(super) async fn reset(&self) -> Option<()> {
        self.cluster.network.reset_some(self.victim()?);
        Some(())
    }

    pub(super) async fn strand(&self) -> Option<()> {
        let noticed = self.span(100..2000);
        let held = noticed + self.span(0..5000);
        let link = (self.victim()?, self.cluster.controller()?.me().id);
        self.cluster.network.strand(link, noticed, held).await;
        Some(())
    }

    /// A follower drops out, returns and drops out again, while its leader's first word of its
    /// return is stuck on the way to the controller.
    pub(super) async fn flapping_follower(&self) -> Option<()> {
        let ((id, partition), network) = (self.any_partition()?, &self.cluster.network);
        let (leader, controller) = (partition.leader?, self.cluster.controller()?.me().id);
        let mut followers = partition.isr.clone();
        followers.retain(|node| ![leader, controller].contains(node));
        let follower = self.pick(&followers)?;
        let is_in =
            || self.cluster.image().partition(id).is_some_and(|p| p.isr.contains(&follower));
        let link = [(leader, follower)];
        network.cut(&link);
        self.cluster.eventually(self.span(1000..3000), || !is_in()).await;
        sleep(self.span(0..200)).await;
        network.heal(&link);
        network.strand((leader, controller), self.span(100..500), self.span(1500..4000)).await;
        self.cluster.eventually(self.span(500..1500), is_in).await;
        self.cut(&link).await
    }

    pub(super) async fn slow_disk(&self) -> Option<()> {
        let machine = self.cluster.machine(self.victim()?);
        machine.slow_disk(Some(0..self.draw(|rng| rng.u64(20..1500))));
        sleep(self.span(500..5000)).await;
        machine.slow_disk(None);
        Some(())
    }

    pub(super) async fn full_disk(&self) -> Option<()> {
        let machine = self.cluster.machine(self.victim()?);
        let disk = machine.disk();
        note!("the disk of {} fills", machine.id);
        disk.limit_space(Some(disk.used() + self.draw(|rng| rng.u64(..2000))));
        sleep(self.span(500..5000)).await;
        note!("the disk of {} has room", machine.id);
        disk.limit_space(None);
        Some(())
    }

    pub(super) async fn drop_caches(&self) -> Option<()> {
        self.cluster.machine(self.victim()?).disk().drop_caches();
        Some(())
    }

    /// By less than the hour for which a record may be dated ahead.
    pub(super) async fn jump_clock(&self) -> Option<()> {
        let skew = self.draw(|rng| rng.i64(-3_000_000..3_000_000));
        self.cluster.machine(self.victim()?).skew_clock(skew);
        Some(())
    }

    async fn cut_power(&self, node: NodeId) -> Option<()> {
        let claim = self.claim(node)?;
        self.admit_loss(&[node])?;
        self.cluster.audit();
        claim.machine.cut_power();
        claim.release_after(self.outage()?).await;
        Some(())
    }

    /// The audit sees first what only this process knows.
    fn kill(&self, claim: &Claim<'_>) {
        self.cluster.audit();
        claim.machine.kill();
    }

    async fn cut(&self, links: &[(NodeId, NodeId)]) -> Option<()> {
        let outage = self.span(self.outage()?);
        self.cluster.network.cut(links);
        sleep(outage).await;
        self.cluster.network.heal(links);
        Some(())
    }

    fn outage(&self) -> Option<Range<u64>> {
        self.pick(&OUTAGE_MS)
    }
}
