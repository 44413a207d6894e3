// Running the stages: both brokers at once, each case beside the others of its stage.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"

	"carril/tests/bench/internal/rig"
)

type benchCase interface {
	name() string
	run(context.Context, *rig.Cluster) (outcome, error)
}

func measure(ctx context.Context, brokers []rig.Broker, stages []stage) (results outcomes, failures error) {
	for _, s := range stages {
		measured, err := s.run(ctx, brokers)
		results, failures = append(results, measured...), errors.Join(failures, err)
		if ctx.Err() != nil {
			break
		}
	}
	return results, failures
}

// run leaves no process or file behind.
func (s stage) run(ctx context.Context, brokers []rig.Broker) (outcomes, error) {
	dir, err := os.MkdirTemp("", "carril-skew-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	ports := rig.NewPortPicker()
	var clusters []*rig.Cluster
	// One after the other, so that no case runs while a JVM starts.
	for _, b := range brokers {
		c, err := rig.NewCluster(b, s.nodes, dir, ports, abort)
		if err != nil {
			return nil, err
		}
		defer c.Kill()
		clusters = append(clusters, c)
		if err := launch(running, c); err != nil {
			c.PrintLogTails()
			return nil, cmp.Or(context.Cause(running), err)
		}
	}
	results, err := s.runCases(running, clusters)
	if err != nil && ctx.Err() == nil {
		for _, c := range clusters {
			c.PrintLogTails()
		}
	}
	return results, cmp.Or(context.Cause(running), err)
}

func launch(ctx context.Context, c *rig.Cluster) error {
	if err := c.StartEmpty(ctx); err != nil {
		return err
	}
	return c.AwaitReady(ctx)
}

func (s stage) runCases(ctx context.Context, clusters []*rig.Cluster) (outcomes, error) {
	results := make(outcomes, len(s.cases)*len(clusters))
	failures := make([]error, len(results))
	var running sync.WaitGroup
	for i := range results {
		running.Go(func() { results[i], failures[i] = runCase(ctx, s.cases[i/len(clusters)], clusters[i%len(clusters)]) })
	}
	running.Wait()
	return slices.DeleteFunc(results, func(o outcome) bool { return o.Broker == "" }), errors.Join(failures...)
}

func runCase(ctx context.Context, c benchCase, on *rig.Cluster) (outcome, error) {
	result, err := c.run(ctx, on)
	if err != nil {
		err = fmt.Errorf("%s on %s: %w", c.name(), on.Broker.Name(), err)
		log.Print(err)
		return outcome{}, err
	}
	result.Broker = on.Broker.Name()
	log.Printf("%s on %s: done", c.name(), result.Broker)
	return result, nil
}
