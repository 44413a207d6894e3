// Single requests to one node over a bare connection: no cache, no retry, no backoff.

package rig

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	probeTimeout      = 5 * time.Second
	largestProbeReply = 16 << 20
)

// Metadata lists the brokers and describes the given topics.
func (n *Node) Metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := &kmsg.MetadataRequest{Version: 8, Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return Ask[*kmsg.MetadataResponse](ctx, n, request)
}

// Ask sends one request and reads its reply.
func Ask[R kmsg.Response](ctx context.Context, n *Node, request kmsg.Request) (R, error) {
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
