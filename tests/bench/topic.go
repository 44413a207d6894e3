// A round's topic, from creation to its removal from disk.

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"carril/tests/bench/internal/rig"
)

const (
	longestRemoval = 5 * time.Second
	topicPrefix    = "bench-"
)

var topicsCreated atomic.Int64

// A topic has a replica on every node, and needs a majority of them in sync.
type topic struct {
	*cluster
	name string
}

// withTopic lends a new topic to use. A failure ends the suite, which removes everything.
func (c *cluster) withTopic(ctx context.Context, use func(topic) ([]reading, error)) ([]reading, error) {
	t, err := c.createTopic(ctx)
	if err != nil {
		return nil, err
	}
	readings, err := use(t)
	if err != nil {
		return nil, err
	}
	return readings, t.delete(ctx)
}

func (c *cluster) createTopic(ctx context.Context) (topic, error) {
	t := topic{cluster: c, name: fmt.Sprint(topicPrefix, topicsCreated.Add(1))}
	configs := map[string]*string{"min.insync.replicas": kadm.StringPtr(strconv.Itoa(rig.Majority(len(c.Nodes))))}
	err := c.withAdmin(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, partitions, int16(len(c.Nodes)), configs, t.name)
		return err
	})
	if err != nil {
		return t, fmt.Errorf("creating topic %s: %w", t.name, err)
	}
	if err := t.awaitInSync(ctx); err != nil {
		return t, err
	}
	return t, t.expectStored(ctx, 0)
}

// createUnreplicated makes a topic of any width, with one replica of each partition.
func (c *cluster) createUnreplicated(ctx context.Context, admin *kadm.Client, width int) (topic, error) {
	t := topic{cluster: c, name: fmt.Sprint(topicPrefix, topicsCreated.Add(1))}
	if _, err := admin.CreateTopic(ctx, int32(width), 1, nil, t.name); err != nil {
		return t, fmt.Errorf("creating topic %s: %w", t.name, err)
	}
	return t, nil
}

// awaitInSync waits until every node sees every partition led, with all replicas in sync.
func (t topic) awaitInSync(ctx context.Context) error {
	return t.AwaitEach(ctx, "to see "+t.name+" in sync", func(n *rig.Node) error {
		states, err := t.describe(ctx, n)
		for _, p := range states {
			if p.Leader < 0 || len(p.ISR) != len(t.Nodes) {
				return fmt.Errorf("partition %d has leader %d and in-sync set %v", p.Partition, p.Leader, p.ISR)
			}
		}
		return err
	})
}

func (t topic) describe(ctx context.Context, n *rig.Node) ([]kmsg.MetadataResponseTopicPartition, error) {
	metadata, err := n.Metadata(ctx, t.name)
	if err != nil {
		return nil, err
	}
	if len(metadata.Topics) != 1 {
		return nil, fmt.Errorf("asked about one topic, told about %d", len(metadata.Topics))
	}
	described := metadata.Topics[0]
	if len(described.Partitions) != partitions {
		return nil, errors.Join(fmt.Errorf("%s has %d partitions", t.name, len(described.Partitions)), kerr.ErrorForCode(described.ErrorCode))
	}
	return described.Partitions, nil
}

// expectStored fails unless the partitions' end offsets add up to want.
func (t topic) expectStored(ctx context.Context, want int) error {
	var stored int
	err := t.withAdmin(func(admin *kadm.Client) (err error) {
		stored, err = t.stored(ctx, admin)
		return err
	})
	if err == nil && stored != want {
		return fmt.Errorf("%s holds %d records, but %d were acknowledged", t.name, stored, want)
	}
	return err
}

func (t topic) ends(ctx context.Context, admin *kadm.Client) (ends kadm.ListedOffsets, err error) {
	err = rig.Await(ctx, "the end offsets of "+t.name, func() (err error) {
		ends, err = admin.ListEndOffsets(ctx, t.name)
		return errors.Join(err, ends.Error())
	})
	return ends, err
}

// stored is the sum of the end offsets.
func (t topic) stored(ctx context.Context, admin *kadm.Client) (total int, err error) {
	ends, err := t.ends(ctx, admin)
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	return total, err
}

func (t topic) configure(ctx context.Context, name, value string) error {
	return t.withAdmin(func(admin *kadm.Client) error {
		answers, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, t.name)
		if err == nil {
			err = answers[0].Err
		}
		if err != nil {
			return fmt.Errorf("setting %s of %s: %w", name, t.name, err)
		}
		return nil
	})
}

// segmentPaths are a node's files of records. Both brokers name them alike.
func (t topic) segmentPaths(n *rig.Node) []string {
	paths, _ := filepath.Glob(filepath.Join(n.DataDir(), t.name+"-*", "*.log")) // Only a bad pattern fails.
	return paths
}

// segments sums up those of the first node.
func (t topic) segments() (count int, bytes int64) {
	for _, path := range t.segmentPaths(t.Nodes[0]) {
		if file, err := os.Stat(path); err == nil { // The cleaner may have just removed it.
			count, bytes = count+1, bytes+file.Size()
		}
	}
	return count, bytes
}

// delete waits for the files to go, so that their removal does not run into the next round.
func (t topic) delete(ctx context.Context) error {
	err := t.withAdmin(func(admin *kadm.Client) error {
		_, err := admin.DeleteTopic(ctx, t.name)
		return err
	})
	if err != nil {
		return fmt.Errorf("deleting topic %s: %w", t.name, err)
	}
	limited, cancel := context.WithTimeout(ctx, longestRemoval)
	defer cancel()
	if err := t.AwaitEach(limited, "to remove "+t.name, t.checkRemoved); err != nil && ctx.Err() == nil {
		log.Printf("carrying on, though later rounds may be charged for it: %v", err)
	}
	return context.Cause(ctx)
}

func (t topic) checkRemoved(n *rig.Node) error {
	left, err := filepath.Glob(filepath.Join(n.DataDir(), t.name+"-*"))
	if len(left) > 0 {
		return fmt.Errorf("%s is still there", left[0])
	}
	return err
}
