// Package rig launches Apache Kafka and Carril on loopback ports, and waits for them.
package rig

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	KafkaName  = "kafka"
	CarrilName = "carril"
	// FloorName is that of a program that only moves the same bytes between sockets and files.
	FloorName = "floor"
	// BaselineName is that of another build of Carril, which takes Kafka's place.
	BaselineName = "baseline"
)

// A Broker knows how to launch its nodes. Everything measured goes through the Kafka protocol and
// the operating system, and is the same for both.
type Broker interface {
	Name() string
	// prepare does what must precede a node's first start. It is never timed.
	prepare(ctx context.Context, n *Node, all []*Node) error
	command(n *Node, all []*Node) *exec.Cmd
	// checkReady applies the broker's own readiness probe, if it has one.
	checkReady(ctx context.Context, n *Node) error
	// Aftermath is how long the broker may put off work that a write causes.
	Aftermath() time.Duration
}

// FindBrokers locates the chosen brokers, installing Kafka if need be.
func (opts Options) FindBrokers(ctx context.Context) ([]Broker, error) {
	var brokers []Broker
	for _, name := range slices.Compact(slices.Sorted(slices.Values(opts.brokers))) {
		b, err := findBroker(ctx, name, opts)
		if err != nil {
			return nil, err
		}
		brokers = append(brokers, b)
	}
	return brokers, nil
}

func findBroker(ctx context.Context, name string, opts Options) (Broker, error) {
	if !slices.Contains(opts.offered, name) {
		return nil, fmt.Errorf("unknown broker %q; choose from %s", name, strings.Join(opts.offered, ", "))
	}
	switch name {
	case KafkaName:
		if opts.baseline != "" {
			return findCarril(BaselineName, opts.baseline, nil)
		}
		return opts.findKafka(ctx)
	case FloorName:
		return opts.buildFloor(ctx)
	}
	return findCarril(CarrilName, opts.carril, opts.settings)
}
