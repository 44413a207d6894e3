// The floor of a neighbour: the same bytes, moved beside the broker by threads that do nothing else
// and give way to every other. What that does to live traffic is the machine's doing.

package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"carril/tests/bench/internal/rig"
)

// A relay sends the first nodes' files of a topic through loopback sockets, a mebibyte at a time.
type relay struct {
	senders int
	rate    int // in bytes a second for each node, if positive
	// keeps tells whether the other end writes what it gets to a file.
	keeps bool
}

// insteadOf readies a neighbour's work, and does the relay in its place.
func (r relay) insteadOf(n neighbour) neighbour {
	return func(ctx context.Context, c *cluster, size int) (disturbance, error) {
		d, err := n(ctx, c, size)
		d.run = func(<-chan struct{}) error {
			return shareOut(r.senders, r.senders, func(_, i int) error { return r.runFor(ctx, d.topic, c.Nodes[i]) })
		}
		return d, err
	}
}

func (r relay) runFor(ctx context.Context, t topic, n *rig.Node) error {
	near, far, err := loopbackPair()
	if err != nil {
		return err
	}
	return shareOut(2, 2, func(_, end int) error {
		return atIdlePriority(func() error {
			if end == 0 {
				defer near.Close()
				return r.send(ctx, near, t.segmentPaths(n))
			}
			defer far.Close()
			return r.receive(far, n.Dir)
		})
	})
}

func (r relay) send(ctx context.Context, socket *os.File, paths []string) error {
	sent, began := 0, time.Now()
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		for piece := 1; piece > 0; sent += piece {
			if r.rate > 0 {
				rig.SleepUntil(began.Add(time.Duration(sent) * time.Second / time.Duration(r.rate)))
			}
			piece, err = unix.Sendfile(int(socket.Fd()), int(file.Fd()), nil, mib)
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r relay) receive(socket *os.File, dir string) error {
	sink := io.Discard
	if r.keeps {
		file, err := os.CreateTemp(dir, "copy")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		sink = file
	}
	// The wrappers hide the shortcuts that would keep the bytes out of memory.
	_, err := io.CopyBuffer(struct{ io.Writer }{sink}, struct{ io.Reader }{socket}, make([]byte, mib))
	return err
}

// loopbackPair gives both ends of a connection as files that block.
func loopbackPair() (near, far *os.File, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	asFile := func(conn net.Conn, err error) (*os.File, error) {
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		file, err := conn.(*net.TCPConn).File()
		if err != nil {
			return nil, err
		}
		return file, unix.SetNonblock(int(file.Fd()), false)
	}
	if near, err = asFile(net.Dial("tcp", listener.Addr().String())); err != nil {
		return nil, nil, err
	}
	if far, err = asFile(listener.Accept()); err != nil {
		return nil, nil, errors.Join(err, near.Close())
	}
	return near, far, nil
}

// atIdlePriority keeps the usual priority unless it runs as root, who alone may go back to that.
func atIdlePriority(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, err := unix.SchedGetAttr(0, 0); err == nil && os.Geteuid() == 0 {
		defer unix.SchedSetAttr(0, usual, 0)
		if err := unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0); err != nil {
			return err
		}
	}
	return work()
}
