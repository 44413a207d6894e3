// Questions that are put to one node directly: who the controller is, and what a log starts with.

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"carril/tests/bench/internal/rig"
)

type quorum struct{ leader, epoch int32 }

func describeQuorum(ctx context.Context, n *rig.Node) (quorum, error) {
	request := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic:      "__cluster_metadata",
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}}
	response, err := rig.Ask[*kmsg.DescribeQuorumResponse](ctx, n, request)
	if err != nil {
		return quorum{}, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return quorum{}, fmt.Errorf("no quorum in the reply (error code %d)", response.ErrorCode)
	}
	state := response.Topics[0].Partitions[0]
	if state.LeaderID < 0 {
		return quorum{}, errors.New("the quorum has no leader")
	}
	return quorum{leader: state.LeaderID, epoch: state.LeaderEpoch}, kerr.ErrorForCode(state.ErrorCode)
}

// quorum waits for the first node to name the controller.
func (c *cluster) quorum(ctx context.Context) (q quorum, err error) {
	err = rig.Await(ctx, "DescribeQuorum", func() (err error) {
		q, err = describeQuorum(ctx, c.Nodes[0])
		return err
	})
	return q, err
}

// firstRecord reads the start of the topic's first partition.
func firstRecord(ctx context.Context, n *rig.Node, topic string) (*kgo.Record, error) {
	// A broker always sends one whole batch, however little is asked for.
	response, err := rig.Ask[*kmsg.FetchResponse](ctx, n, fetchRequest(topic, 1, map[int32]int64{0: 0}))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, fmt.Errorf("no partition in the reply (error code %d)", response.ErrorCode)
	}
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Topic: topic},
		&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if len(fetched.Records) == 0 {
		return nil, errors.Join(errors.New("no record in the reply"), fetched.Err)
	}
	return fetched.Records[0], nil
}
