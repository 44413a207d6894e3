// The nodes of one broker, started, awaited and stopped together.

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

type cluster struct {
	broker broker
	nodes  []*node
	// abort ends the suite when a node dies unasked.
	abort context.CancelCauseFunc
	// warmRounds counts the warm-up rounds these processes have been through.
	warmRounds int
}

func newCluster(b broker, size int, dir string, ports *portPicker, abort context.CancelCauseFunc) (*cluster, error) {
	c := &cluster{broker: b, abort: abort}
	for id := int32(1); id <= int32(size); id++ {
		n := &node{id: id, brokerName: b.name(), dir: filepath.Join(dir, fmt.Sprint(b.name(), "-", id))}
		for _, addr := range []*string{&n.addr, &n.peerAddr, &n.httpAddr} {
			var err error
			if *addr, err = ports.freeAddr(); err != nil {
				return nil, err
			}
		}
		c.nodes = append(c.nodes, n)
	}
	return c, nil
}

// startEmpty starts every node on a new data directory, without waiting for them.
func (c *cluster) startEmpty(ctx context.Context) error {
	c.kill()
	for _, n := range c.nodes {
		if err := os.RemoveAll(n.dir); err != nil {
			return err
		}
		if err := os.Mkdir(n.dir, 0o700); err != nil {
			return err
		}
		if err := c.broker.prepare(ctx, n, c.nodes); err != nil {
			return err
		}
	}
	return c.start(c.nodes...)
}

func (c *cluster) start(nodes ...*node) error {
	c.warmRounds = 0
	for _, n := range nodes {
		if err := n.start(c.broker.command(n, c.nodes), c.abort); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) kill() {
	for _, n := range c.nodes {
		n.kill()
	}
}

// awaitReady waits until every node is ready and lists all the others.
func (c *cluster) awaitReady(ctx context.Context) error {
	return c.awaitEach(ctx, "to be ready", func(n *node) error {
		metadata, err := n.metadata(ctx)
		if err != nil {
			return err
		}
		if len(metadata.Brokers) != len(c.nodes) {
			return fmt.Errorf("it lists %d of %d nodes", len(metadata.Brokers), len(c.nodes))
		}
		return c.broker.checkReady(ctx, n)
	})
}

// awaitIdle waits until the cluster is ready and done with the work of starting.
func (c *cluster) awaitIdle(ctx context.Context) error {
	if err := c.awaitReady(ctx); err != nil {
		return err
	}
	_, err := c.settle(ctx, 0)
	return err
}

func (c *cluster) awaitEach(ctx context.Context, what string, check func(*node) error) error {
	for _, n := range c.nodes {
		if err := await(ctx, fmt.Sprint(n, " ", what), func() error { return check(n) }); err != nil {
			return err
		}
	}
	return nil
}

// printLogTails shows what the nodes last said, before their directories are removed.
func (c *cluster) printLogTails() {
	for _, n := range c.nodes {
		if n.process != nil {
			log.Printf("last output of %s:\n%s", n, n.logTail())
		}
	}
}

func voters(nodes []*node) string {
	var entries []string
	for _, n := range nodes {
		entries = append(entries, fmt.Sprintf("%d@%s", n.id, n.peerAddr))
	}
	return strings.Join(entries, ",")
}

func majority(size int) int { return size/2 + 1 }
