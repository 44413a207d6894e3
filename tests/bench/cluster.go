// A cluster under measurement.

package main

import (
	"context"

	"carril/tests/bench/internal/rig"
)

type cluster struct {
	*rig.Cluster
	// warmRounds counts the warm-up rounds that the running processes have been through.
	warmRounds int
}

// startEmpty starts every node on a new data directory, without waiting for them.
func (c *cluster) startEmpty(ctx context.Context) error {
	c.warmRounds = 0
	return c.StartEmpty(ctx)
}

// open starts the cluster empty, and waits until it can be measured.
func (c *cluster) open(ctx context.Context) error {
	if err := c.startEmpty(ctx); err != nil {
		return err
	}
	if err := c.awaitIdle(ctx); err != nil {
		return err
	}
	return c.enrol(ctx)
}

// restart starts nodes that have stopped.
func (c *cluster) restart(nodes ...*rig.Node) error {
	c.warmRounds = 0
	return c.Start(nodes...)
}

// bounce stops the nodes cleanly and starts them again, without waiting for them.
func (c *cluster) bounce(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := n.Terminate(ctx); err != nil {
			return err
		}
	}
	return c.restart(c.Nodes...)
}

// awaitIdle waits until the cluster is ready and done with the work of starting.
func (c *cluster) awaitIdle(ctx context.Context) error {
	if err := c.AwaitReady(ctx); err != nil {
		return err
	}
	_, err := c.settle(ctx, 0)
	return err
}
