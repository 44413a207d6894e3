// What a long history of offset commits leaves on disk, and adds to a restart.

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"carril/tests/bench/internal/rig"
	"carril/tests/bench/internal/stats"
)

const (
	// committer is the name of both the group and its topic.
	committer           = "committer"
	committedPartitions = 1000
	timedRestarts       = 5
	// Longer than a cleaner rests by default (log.cleaner.backoff.ms).
	cleanerSilence = 17 * time.Second
)

// restartAfterCommits has one group commit all its partitions in each of its requests. It gives the
// MiB of the offsets topic, the seconds of a restart before and after, and their difference.
func restartAfterCommits(requests int) measurement {
	return func(ctx context.Context, c *cluster) ([]reading, error) {
		var size, before, after float64
		err := inTurn(
			func() error {
				return c.withAdmin(func(admin *kadm.Client) error { return createCommitter(ctx, admin) })
			},
			func() (err error) { before, err = timeRestarts(ctx, c, 0); return err },
			func() error {
				return c.withAdmin(func(admin *kadm.Client) error { return commitAll(ctx, admin, requests) })
			},
			func() (err error) { size, err = restingMiB(ctx, topic{c, "__consumer_offsets"}); return err },
			func() (err error) { after, err = timeRestarts(ctx, c, requests); return err },
		)
		return []reading{{Value: size}, {Value: before}, {Value: after}, {Value: after - before}}, err
	}
}

// createCommitter also has the offsets topic made, so that every restart opens the same partitions.
func createCommitter(ctx context.Context, admin *kadm.Client) error {
	if _, err := admin.CreateTopic(ctx, committedPartitions, 1, nil, committer); err != nil {
		return err
	}
	return admin.FindGroupCoordinators(ctx, committer).Error()
}

// commitAll commits offset 1 in its first request, 2 in the next, and so on.
func commitAll(ctx context.Context, admin *kadm.Client, requests int) error {
	began, offsets := time.Now(), kadm.Offsets{}
	for at := range int64(requests) {
		for partition := range int32(committedPartitions) {
			offsets.AddOffset(committer, partition, at+1, -1)
		}
		if err := admin.CommitAllOffsets(ctx, committer, offsets); err != nil {
			return fmt.Errorf("commit request %d: %w", at+1, err)
		}
	}
	log.Printf("%d requests committed %d partitions each in %.1f s", requests, committedPartitions, time.Since(began).Seconds())
	return nil
}

// restingMiB is the topic's size once the cleaner has had its chance and changes nothing more.
func restingMiB(ctx context.Context, t topic) (float64, error) {
	var size int64
	changed := time.Now()
	err := watch(ctx, "the cleaner to leave "+t.name+" alone", func() (bool, error) {
		if _, now := t.segments(); now != size {
			size, changed = now, time.Now()
		}
		return time.Since(changed) > cleanerSilence, nil
	})
	return float64(size) / mib, err
}

// timeRestarts is the median of the seconds from the start of the process to the group's offsets.
func timeRestarts(ctx context.Context, c *cluster, committed int) (float64, error) {
	var times []float64
	for range timedRestarts {
		if err := c.bounce(ctx); err != nil {
			return 0, err
		}
		var answer *kmsg.OffsetFetchResponse
		took, err := c.timeUntil(ctx, "to answer OffsetFetch", func(n *rig.Node) (err error) {
			answer, err = rig.Ask[*kmsg.OffsetFetchResponse](ctx, n, &kmsg.OffsetFetchRequest{Version: 7, Group: committer})
			return errors.Join(err, kerr.ErrorForCode(answer.ErrorCode))
		})
		if err := errors.Join(err, checkCommitted(answer, min(committed, 1)*committedPartitions, committed)); err != nil {
			return 0, err
		}
		times = append(times, took[0].Value)
	}
	return stats.Median(times), nil
}

// checkCommitted wants that many partitions, each at the given offset.
func checkCommitted(answer *kmsg.OffsetFetchResponse, want, offset int) error {
	found := 0
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			if found++; p.Offset != int64(offset) {
				return fmt.Errorf("partition %d is at offset %d, but %d was committed", p.Partition, p.Offset, offset)
			}
		}
	}
	if found != want {
		return fmt.Errorf("%d partitions have an offset, but %d were committed", found, want)
	}
	return nil
}
