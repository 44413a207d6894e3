// What the benchmark needs to know about a broker under test.

package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

const (
	kafkaName  = "kafka"
	carrilName = "carril"
)

// A broker knows how to launch its nodes. Everything measured goes through the Kafka protocol and
// the operating system, and is the same for both.
type broker interface {
	name() string
	// prepare does what must precede a node's first start. It is never timed.
	prepare(ctx context.Context, n *node, all []*node) error
	command(n *node, all []*node) *exec.Cmd
	// checkReady applies the broker's own readiness probe, if it has one.
	checkReady(ctx context.Context, n *node) error
	// aftermath is how long the broker may put off work that a write causes.
	aftermath() time.Duration
}

func findBrokers(ctx context.Context, opts options) ([]broker, error) {
	var brokers []broker
	for _, name := range slices.Compact(slices.Sorted(slices.Values(opts.brokers))) {
		b, err := findBroker(ctx, name, opts)
		if err != nil {
			return nil, err
		}
		brokers = append(brokers, b)
	}
	return brokers, nil
}

func findBroker(ctx context.Context, name string, opts options) (broker, error) {
	switch name {
	case kafkaName:
		return findKafka(ctx, opts.root)
	case carrilName:
		return findCarril(opts.carril, opts.settings)
	}
	return nil, fmt.Errorf("unknown broker %q; choose from %s, %s", name, kafkaName, carrilName)
}
