// Single requests to one node over a bare connection: no cache, no retry, no backoff.

package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	probeTimeout      = 5 * time.Second
	largestProbeReply = 16 << 20
)

// metadata lists the brokers and describes the given topics.
func (n *node) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return ask[*kmsg.MetadataResponse](ctx, n, request)
}

type quorum struct{ leader, epoch int32 }

func (n *node) describeQuorum(ctx context.Context) (quorum, error) {
	request := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic:      "__cluster_metadata",
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}}
	response, err := ask[*kmsg.DescribeQuorumResponse](ctx, n, request)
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
	err = await(ctx, "DescribeQuorum", func() (err error) {
		q, err = c.nodes[0].describeQuorum(ctx)
		return err
	})
	return q, err
}

// firstRecord reads the start of the topic's first partition.
func (n *node) firstRecord(ctx context.Context, topic string) (*kgo.Record, error) {
	response, err := ask[*kmsg.FetchResponse](ctx, n, firstBatchRequest(topic))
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

// firstBatchRequest asks for one byte without waiting; a broker always sends one whole batch.
func firstBatchRequest(topic string) kmsg.Request {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 1
	request := kmsg.NewPtrFetchRequest()
	request.Version = 11
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

func ask[R kmsg.Response](ctx context.Context, n *node, request kmsg.Request) (R, error) {
	response := request.ResponseKind().(R)
	frame, err := exchange(ctx, n.addr, kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, request, 1))
	if err != nil {
		return response, err
	}
	header := 4 // the correlation id
	if request.IsFlexible() {
		header++ // an empty list of tags
	}
	return response, response.ReadFrom(frame[min(header, len(frame)):])
}

func exchange(ctx context.Context, addr string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	return readFrame(conn)
}

func readFrame(from io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > largestProbeReply {
		return nil, fmt.Errorf("a reply of %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(from, frame)
	return frame, err
}
