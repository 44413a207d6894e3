// Single requests to one node over a bare connection: no cache, no retry, no backoff.

package rig

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const probeTimeout = 5 * time.Second

// Metadata lists the brokers and describes the given topics.
func (n *Node) Metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return Ask[*kmsg.MetadataResponse](ctx, n, request)
}

// Ask sends one request on a connection of its own, and reads the reply.
func Ask[R kmsg.Response](ctx context.Context, n *Node, request kmsg.Request) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := n.Dial(ctx)
	if err != nil {
		return request.ResponseKind().(R), err
	}
	defer conn.Close()
	return Call[R](conn, request)
}
