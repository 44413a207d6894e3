#!/usr/bin/env bash
# Takes each safety rule out of a copy of the tree, and demands that the simulator notices.
#
# Usage: knock-out.sh [RULE...]     SIM_SEEDS bounds the random runs for each rule.
#
# The copy is built once, with every rule made conditional on the variable KNOCKED_OUT.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

export SIM_SEEDS="${SIM_SEEDS:-300}" RUST_BACKTRACE=0
unset SIM_SEED SIM_TRACE KNOCKED_OUT

copy="$(mktemp -d)"
trap 'rm -rf "$copy"' EXIT
rules=()
declare -A scenario_of is_random

# rule NAME SCENARIO FILE OLD NEW: in NEW, OUT stands for "this rule is out". SCENARIO must then fail.
rule() {
  local name=$1 file=$copy/crates/$3 old=$4 text
  local new=${5//OUT/"std::env::var(\"KNOCKED_OUT\").is_ok_and(|rule| rule == \"$name\")"}
  text="$(<"$file")"
  if [[ $text != *"$old"* || $text == *"$old"*"$old"* ]]; then
    echo "$name: crates/$3 must contain this exactly once, so update the script: $old" >&2
    exit 1
  fi
  printf '%s\n' "${text/"$old"/"$new"}" >"$file"
  rules+=("$name")
  scenario_of[$name]=$2
}

# The same, and the random runs must fail as well.
random_rule() {
  rule "$@"
  is_random[$1]=yes
}

take_rules_out() {
  rule elect-only-complete-replicas a_stale_replica_is_never_elected \
    controller/src/transition.rs \
    'else if self.policy.allows_unclean_election' \
    'else if OUT || self.policy.allows_unclean_election'
  random_rule truncate-by-epoch a_deposed_leader_gives_up_what_only_it_holds \
    replication/src/step.rs \
    'if nearest.epoch == at.epoch &&' \
    'if OUT && at.end <= own.last.end || nearest.epoch == at.epoch &&'
  random_rule never-truncate-to-the-watermark a_follower_that_truncates_keeps_committed_records \
    broker/src/replica/following.rs \
    'let to = truncation_point(&Shape(&state.log), leader);' \
    'let to = if OUT { state.watermark } else { truncation_point(&Shape(&state.log), leader) };'
  rule follow-only-in-the-epoch a_follower_takes_nothing_from_a_deposed_leader \
    broker/src/replica/following.rs \
    'if !matches!(state.role, Role::Following' \
    'if !OUT && !matches!(state.role, Role::Following'
  rule read-only-in-the-epoch a_read_in_a_past_epoch_is_refused \
    broker/src/replica/read.rs \
    'check_epoch(read.epoch)' \
    'check_epoch(read.epoch.filter(|_| !OUT))'
  random_rule compare-and-set-the-isr a_late_proposal_for_the_in_sync_set_changes_nothing \
    controller/src/isr.rs \
    'check_partition_epoch(before, call.partition_epoch)?;' \
    'if !OUT { check_partition_epoch(before, call.partition_epoch)?; }'
  random_rule wait-for-old-members a_leader_waits_for_a_follower_until_its_removal_is_committed \
    replication/src/leader.rs \
    'fn waits_for(&self, follower: &Progress) -> bool {' \
    'fn waits_for(&self, follower: &Progress) -> bool {
      let leaves = |open: &Proposal| !open.staying.contains(&follower.node);
      if OUT && self.isr.contains(&follower.node) && self.proposal.iter().any(leaves) {
        return false;
      }'
  random_rule wait-for-proposed-members a_leader_waits_for_a_follower_as_soon_as_it_has_proposed_it \
    replication/src/leader.rs \
    '|| proposed.any(' \
    '|| !OUT && proposed.any('
  rule join-only-in-the-current-run a_wiped_node_is_not_let_in_by_a_late_proposal \
    controller/src/isr.rs \
    'if lookup::is_active_run(' \
    'if OUT || lookup::is_active_run('
  random_rule stop-the-watermark-below-the-minimum the_watermark_stands_still_below \
    replication/src/leader.rs \
    'if self.has_enough_replicas() {' \
    'if OUT || self.has_enough_replicas() {'
  random_rule distrust-an-unclean-stop the_last_replica_does_not_lead_after_a_power_cut \
    controller/src/nodes.rs \
    'Some(_) => Self::WhatWasSynced,' \
    'Some(_) => if OUT { Self::Everything } else { Self::WhatWasSynced },'
  rule withhold-the-latest-offset a_new_leader_names_no_latest_offset \
    replication/src/leader.rs \
    'self.watermark >= self.epoch_start' \
    'OUT || self.watermark >= self.epoch_start'
  random_rule acknowledge-only-in-the-epoch a_write_is_not_acknowledged_when_its_offset \
    broker/src/replica/role.rs \
    'self.awaiting_commit.fail(ErrorCode::NotLeaderOrFollower);' \
    'if !OUT { self.awaiting_commit.fail(ErrorCode::NotLeaderOrFollower); }'
  random_rule coordinate-only-in-the-epoch a_coordinator_writes_nothing_once \
    broker/src/replica/append.rs \
    'epoch: Some(epoch),' \
    'epoch: Some(epoch).filter(|_| !OUT),'
  rule rejoin-as-a-new-member a_voter_that_lost_its_disk_has_no_vote \
    broker/src/broker.rs \
    'DirectoryId::random(rng)' \
    'if OUT { DirectoryId::random(&mut fastrand::Rng::with_seed(node.0 as u64)) }
     else { DirectoryId::random(rng) }'
  rule sync-the-data-directory a_new_data_directory_survives_a_power_cut \
    broker/src/data_dir.rs \
    'self.path.ancestors().skip(1)' \
    'self.path.ancestors().skip(1).filter(|_| !OUT)'
  rule settle-before-syncing a_syncing_follower_that_restarted_on_a_full_disk \
    broker/src/replica/maintenance.rs \
    'if let Err(error) = state.log.settle()' \
    'if !OUT && let Err(error) = state.log.settle()'
  rule commit-before-a-planned-handover a_leadership_that_returns_home_loses_no_write \
    broker/src/replica/append.rs \
    'state.handover_until = Some(until);' \
    'state.handover_until = Some(until).filter(|_| !OUT);'
  rule commit-while-being-removed a_leader_that_is_reassigned_away_loses_no_write \
    broker/src/replica/append.rs \
    'let is_leaving = ' \
    'let is_leaving = !OUT && '
  rule drop-replaced-voters a_replaced_voter_leaves_the_quorum \
    broker/src/control/chores.rs \
    'self.align_members().await;' \
    'if !OUT { self.align_members().await; }'
}

take_exactly_once_rules_out() {
  rule stable-only-once-the-marker-is-committed an_uncommitted_marker_decides_nothing \
    log/src/transactions.rs \
    'let decided = self.ended.partition_point(|ended| ended.marker < committed);' \
    'let decided = self.ended.partition_point(|ended| OUT || ended.marker < committed);'
  rule verify-the-first-write a_write_needs_its_coordinators_word \
    broker/src/transactions/enlist.rs \
    'if !partitions.is_empty() {' \
    'if !(OUT && dialect == Dialect::V1) && !partitions.is_empty() {'
  rule void-permits-with-the-marker a_write_that_a_marker_has_overtaken \
    broker/src/replica/gate.rs \
    'if !dispatch.is_some_and(|dispatch| dispatch.is_bumped) {' \
    'if !OUT && !dispatch.is_some_and(|dispatch| dispatch.is_bumped) {'
  rule drop-delayed-markers a_delayed_copy_of_a_marker \
    broker/src/replica/transactions.rs \
    'self.gate.has_marked(marker, dispatch)' \
    '!OUT && self.gate.has_marked(marker, dispatch)'
  rule bump-the-epoch-with-an-imposed-abort random_transactions \
    transactions/src/transactor.rs \
    'self.producer.epoch = self.producer.epoch.saturating_add(1);' \
    'self.producer.epoch = self.producer.epoch.saturating_add((!OUT).into());'
  rule decide-before-marking no_marker_leaves_before \
    broker/src/transactions/coordinator.rs \
    'journal.hold(self.out.decided.drain(..).map(delivery));' \
    'for effect in std::mem::take(&mut self.out.decided).into_iter().map(delivery) {
      if OUT { self.release(effect) } else { journal.hold([effect]) }
    }'
  rule prove-leadership a_coordinator_that_was_replaced_unawares \
    broker/src/transactions/coordinator.rs \
    'self.out.prove_leadership();' \
    'if !OUT { self.out.prove_leadership(); }'
  rule prove-leadership-for-stable-offsets a_group_coordinator_that_was_replaced_unawares \
    broker/src/coordinator/groups.rs \
    'self.out.prove_leadership(has_rivals);' \
    'self.out.prove_leadership(|| !OUT && has_rivals());'
  rule begin-each-epoch-at-zero a_first_batch_that_went_to_another_leader \
    broker/src/transactions/enlist.rs \
    'if dialect == Dialect::V2 { 0 }' \
    'if !OUT && dialect == Dialect::V2 { 0 }'
  rule remember-the-bump-with-the-permit once_its_producer_is_forgotten \
    broker/src/replica/gate.rs \
    'asking.lowest_epoch = marker.producer.epoch;' \
    'if !OUT { asking.lowest_epoch = marker.producer.epoch; }'
  rule finish-transactions-on-load the_next_coordinator_writes \
    transactions/src/coordinator.rs \
    'out.decided.extend(transactor.decided(&id));' \
    'out.decided.extend(transactor.decided(&id).filter(|_| !OUT));'
  rule compact-only-what-is-stable random_transactions \
    log/src/log/backlog.rs \
    '(self.stable(committed), self.cleaned());' \
    '(if OUT { committed } else { self.stable(committed) }, self.cleaned());'
  rule keep-tombstones-for-every-replica a_replica_that_was_away \
    broker/src/cleaner/mod.rs \
    'Some(expired) => self.compacted_everywhere' \
    'Some(expired) if OUT => expired.until.end,
     Some(expired) => self.compacted_everywhere'
  rule route-nothing-past-an-unsure-rule a_rule_that_commits_late \
    broker/src/routes/lookout.rs \
    'worker.fence.set(Some(from));' \
    'worker.fence.set(Some(from).filter(|_| !OUT));'
  rule compare-and-set-the-mark random_transactions \
    broker/src/replica/routed.rs \
    'if found == Some(expected) {' \
    'if OUT || found == Some(expected) {'
  rule trust-only-committed-marks a_mark_that_is_cut_off \
    broker/src/replica/routed.rs \
    'Ok((mark, state.awaiting_commit.wait(end, state.watermark)))' \
    'Ok((mark, state.awaiting_commit.wait(end, state.watermark).filter(|_| !OUT)))'
}

# Prints the path of the simulator's tests.
build() {
  (cd "$copy" && CARGO_TARGET_DIR=target cargo test --locked --profile sim -p carril-sim \
    --test sim --no-run --message-format json-render-diagnostics) |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# must_fail RULE TEST: prints the seed and the invariant by which TEST fails without RULE.
must_fail() {
  local finding
  finding="$(KNOCKED_OUT=$1 "$tests" "$2" 2>&1 | grep -m 1 -o 'seed [0-9]* broke .*' || true)"
  printf '  %-14s %s\n' "$3" "${finding:-NOT NOTICED by $2}" | cut -c -160
  [[ -n $finding ]]
}

# What the checkout has built is reused. It is copied first, so that cargo finds the edits newer.
if [[ -d target/sim ]]; then
  mkdir "$copy/target"
  cp -a target/sim "$copy/target/"
fi
cp -a Cargo.toml Cargo.lock crates "$copy/"
take_rules_out
take_exactly_once_rules_out
tests="$(build)"

echo "with every rule in place"
SIM_SEEDS=4 "$tests" --quiet

status=0
(($#)) || set -- "${rules[@]}"
for name in "$@"; do
  echo "without $name"
  must_fail "$name" "${scenario_of[$name]:?is not a rule}" scenario || status=1
  if [[ -v is_random[$name] ]]; then
    must_fail "$name" random_faults random || status=1
  fi
done
exit "$status"
