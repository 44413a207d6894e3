// A case's topic, and the clients that use it.

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"carril/tests/bench/internal/rig"
)

// A topic is named after its case, and the group that reads it has the topic's name.
type topic struct {
	*rig.Cluster
	name       string
	partitions int
}

func (t topic) create(ctx context.Context, replicas int) error {
	configs := map[string]*string{"min.insync.replicas": kadm.StringPtr(strconv.Itoa(rig.Majority(replicas)))}
	err := t.withAdmin(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, int32(t.partitions), int16(replicas), configs, t.name)
		return err
	})
	if err != nil {
		return fmt.Errorf("creating the topic: %w", err)
	}
	return t.awaitLeaders(ctx)
}

func (t topic) awaitLeaders(ctx context.Context) error {
	return t.AwaitEach(ctx, "to know the leaders of "+t.name, func(n *rig.Node) error {
		_, err := t.leaders(ctx, n)
		return err
	})
}

func (t topic) configureGroup(ctx context.Context, name, value string) error {
	client, err := t.client()
	if err != nil {
		return err
	}
	defer client.Close()
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig,
		ResourceName: t.name,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	t.logf("the group has %s=%s", name, value)
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

// leaders gives each partition's leader, as the node knows it.
func (t topic) leaders(ctx context.Context, n *rig.Node) (map[int32]int, error) {
	metadata, err := n.Metadata(ctx, t.name)
	if err != nil {
		return nil, err
	}
	leaders := map[int32]int{}
	for _, described := range metadata.Topics {
		for _, p := range described.Partitions {
			if p.Leader >= 0 {
				leaders[p.Partition] = int(p.Leader)
			}
		}
	}
	if len(leaders) != t.partitions {
		return leaders, fmt.Errorf("%d of %d partitions have a leader", len(leaders), t.partitions)
	}
	return leaders, nil
}

// stored is the sum of the end offsets.
func (t topic) stored(ctx context.Context) (total int, err error) {
	err = t.withAdmin(func(admin *kadm.Client) error {
		ends, err := admin.ListEndOffsets(ctx, t.name)
		ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
		return errors.Join(err, ends.Error())
	})
	return total, err
}

func (t topic) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{kgo.SeedBrokers(t.Seeds()...)}, opts)...)
}

func (t topic) withAdmin(use func(*kadm.Client) error) error {
	client, err := t.client()
	if err != nil {
		return err
	}
	defer client.Close()
	return use(kadm.NewClient(client))
}

func (t topic) logf(format string, args ...any) {
	log.Printf("%s on %s: %s", t.name, t.Broker.Name(), fmt.Sprintf(format, args...))
}
