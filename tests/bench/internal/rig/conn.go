// A bare connection to one node, light enough to hold thousands of.

package rig

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const largestReply = 16 << 20

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench"))

// A Conn reads every reply into one buffer, so a reply's bytes last only until the next.
type Conn struct {
	socket *net.TCPConn
	frame  []byte
	detach func() bool
}

// Dial gives a connection that is closed when ctx ends, if not before.
func (n *Node) Dial(ctx context.Context) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", n.addr)
	if err != nil {
		return nil, err
	}
	return &Conn{socket: socket.(*net.TCPConn), detach: context.AfterFunc(ctx, func() { socket.Close() })}, nil
}

func (c *Conn) Close() {
	c.detach()
	c.socket.Close()
}

// Reset closes the connection and frees its port at once, where Close would hold it for a minute.
func (c *Conn) Reset() {
	_ = c.socket.SetLinger(0) // Fails only if it is closed already.
	c.Close()
}

func (c *Conn) Send(request kmsg.Request) error {
	_, err := c.socket.Write(formatter.AppendRequest(nil, request, 1))
	return err
}

// Call sends a request and reads its reply.
func Call[R kmsg.Response](c *Conn, request kmsg.Request) (R, error) {
	if err := c.Send(request); err != nil {
		return request.ResponseKind().(R), err
	}
	return Receive[R](c, request)
}

// Receive reads the reply to a request that was sent.
func Receive[R kmsg.Response](c *Conn, request kmsg.Request) (R, error) {
	response := request.ResponseKind().(R)
	if err := c.readFrame(); err != nil {
		return response, err
	}
	header := 4 // the correlation id
	if request.IsFlexible() {
		header++ // an empty list of tags
	}
	return response, response.ReadFrom(c.frame[min(header, len(c.frame)):])
}

func (c *Conn) readFrame() error {
	var size uint32
	if err := binary.Read(c.socket, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > largestReply {
		return fmt.Errorf("a reply of %d bytes", size)
	}
	c.frame = slices.Grow(c.frame[:0], int(size))[:size]
	_, err := io.ReadFull(c.socket, c.frame)
	return err
}
