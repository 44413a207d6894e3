// The nodes of one broker, started, awaited and stopped together.

package rig

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// A Cluster is the nodes of one broker.
type Cluster struct {
	Broker Broker
	Nodes  []*Node
	// Security is nil unless the nodes have a listener that authenticates.
	Security *Security
	// abort ends the run when a node dies unasked.
	abort context.CancelCauseFunc
}

// NewCluster gives each node its ports and a directory under dir. It starts nothing.
func NewCluster(b Broker, size int, dir string, ports *PortPicker, abort context.CancelCauseFunc) (*Cluster, error) {
	c := &Cluster{Broker: b, abort: abort}
	for id := int32(1); id <= int32(size); id++ {
		n := &Node{ID: id, brokerName: b.Name(), Dir: filepath.Join(dir, fmt.Sprint(b.Name(), "-", id))}
		for _, addr := range []*string{&n.addr, &n.peerAddr, &n.httpAddr} {
			var err error
			if *addr, err = ports.freeAddr(); err != nil {
				return nil, err
			}
		}
		c.Nodes = append(c.Nodes, n)
	}
	return c, nil
}

// Reach stands for nodes that another process runs. It serves only to connect to them.
func Reach(seeds []string) *Cluster {
	c := new(Cluster)
	for _, addr := range seeds {
		c.Nodes = append(c.Nodes, &Node{addr: addr})
	}
	return c
}

// Configure gives the nodes NAME=VALUE settings, from their next empty start on.
func (c *Cluster) Configure(settings []string) {
	for _, n := range c.Nodes {
		n.settings = settings
	}
}

// LimitOpenFiles gives the nodes a limit on descriptors that they cannot raise, from their next start on.
func (c *Cluster) LimitOpenFiles(limit int) {
	for _, n := range c.Nodes {
		n.openFiles = limit
	}
}

// Confine keeps the nodes to some cores, from their next start on: see KeepTo.
func (c *Cluster) Confine(cores string) {
	for _, n := range c.Nodes {
		n.cores = cores
	}
}

// StartEmpty starts every node on a new data directory, without waiting for them.
func (c *Cluster) StartEmpty(ctx context.Context) error {
	c.Kill()
	for _, n := range c.Nodes {
		if err := os.RemoveAll(n.Dir); err != nil {
			return err
		}
		if err := os.Mkdir(n.Dir, 0o700); err != nil {
			return err
		}
		if err := c.Broker.prepare(ctx, n, c.Nodes); err != nil {
			return err
		}
	}
	return c.Start(c.Nodes...)
}

func (c *Cluster) Start(nodes ...*Node) error {
	for _, n := range nodes {
		if err := n.start(c.Broker.command(n, c.Nodes), c.abort); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) Kill() {
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// AwaitReady waits until every node is ready and lists all the others.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	return c.AwaitEach(ctx, "to be ready", func(n *Node) error {
		metadata, err := n.Metadata(ctx)
		if err != nil {
			return err
		}
		if len(metadata.Brokers) != len(c.Nodes) {
			return fmt.Errorf("it lists %d of %d nodes", len(metadata.Brokers), len(c.Nodes))
		}
		return c.Broker.checkReady(ctx, n)
	})
}

func (c *Cluster) AwaitEach(ctx context.Context, what string, check func(*Node) error) error {
	for _, n := range c.Nodes {
		if err := Await(ctx, fmt.Sprint(n, " ", what), func() error { return check(n) }); err != nil {
			return err
		}
	}
	return nil
}

// Seeds are the addresses that clients start from.
func (c *Cluster) Seeds() (seeds []string) {
	for _, n := range c.Nodes {
		seeds = append(seeds, n.addr)
	}
	return seeds
}

// PrintLogTails shows what the nodes last said, before their directories are removed.
func (c *Cluster) PrintLogTails() {
	for _, n := range c.Nodes {
		if n.Process != nil {
			log.Printf("last output of %s:\n%s", n, n.logTail())
		}
	}
}

func voters(nodes []*Node) string {
	var entries []string
	for _, n := range nodes {
		entries = append(entries, fmt.Sprintf("%d@%s", n.ID, n.peerAddr))
	}
	return strings.Join(entries, ",")
}

func Majority(size int) int { return size/2 + 1 }
