// Choosing suites, and running one on clusters that live as long as it does.

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"carril/tests/bench/internal/rig"
)

// A suite that needs clusters of several kinds has an entry for each, under one name.
type suite struct {
	name   string
	nodes  int
	rounds int
	steps  []step
	// settings are given to both brokers.
	settings []string
	// openFiles, if any, is the nodes' limit on descriptors.
	openFiles int
	// cores, if any, are the only ones on which the nodes run.
	cores string
	// protocol, if any, is that of a listener on which writers and readers log in.
	protocol string
	// onlyFor names the broker that runs alone whenever it is among those chosen.
	onlyFor string
	// coarse says that a stall of the machine is too short to show in its figures.
	coarse bool
}

func selectSuites(opts options) ([]suite, error) {
	var chosen []suite
	var figures []string
	for _, name := range opts.suites {
		parts := slices.DeleteFunc(catalog(opts), func(s suite) bool { return s.name != name })
		if len(parts) == 0 {
			return nil, fmt.Errorf("unknown suite %q; see -help", name)
		}
		for _, part := range parts {
			figures = append(figures, part.figureNames()...)
			if s := part.narrowedTo(opts.only); len(s.steps) > 0 {
				chosen = append(chosen, s)
			}
		}
	}
	return chosen, checkKnown(opts.only, figures)
}

func checkKnown(wanted, figures []string) error {
	for _, name := range wanted {
		if !slices.Contains(figures, name) {
			slices.Sort(figures)
			return fmt.Errorf("no figure %q in the chosen suites; they have %s", name, strings.Join(slices.Compact(figures), ", "))
		}
	}
	return nil
}

func (s suite) figureNames() (names []string) {
	for _, st := range s.steps {
		for _, f := range st.figures {
			names = append(names, f.name)
		}
	}
	return names
}

// narrowedTo keeps the steps that the figures need. Memory under load needs every load.
func (s suite) narrowedTo(figures []string) suite {
	if len(figures) == 0 {
		return s
	}
	s.steps = slices.DeleteFunc(slices.Clone(s.steps), func(st step) bool {
		named := slices.ContainsFunc(st.figures, func(f figure) bool { return slices.Contains(figures, f.name) })
		return !named && !(st.regime == warmedRounds && slices.Contains(figures, loadedMemory))
	})
	return s
}

// run returns the rows it completed, even with an error, and leaves no process or file behind.
func (s suite) run(ctx context.Context, brokers []rig.Broker, memory *reserve) ([]row, error) {
	if s.coarse {
		memory = &reserve{}
	}
	dir, err := os.MkdirTemp("", "carril-bench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	log.Printf("suite %s, in %s", s.name, dir)

	running, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	clusters, err := s.layOut(brokers, dir, abort)
	if err != nil {
		return nil, err
	}
	rows, err := s.measure(running, clusters, memory)
	for _, c := range clusters {
		if err != nil && ctx.Err() == nil {
			c.PrintLogTails()
		}
		c.Kill()
	}
	return rows, s.explain(running, err)
}

// explain prefers the reason for an abort to the errors that the abort caused.
func (s suite) explain(running context.Context, err error) error {
	if cause := context.Cause(running); cause != nil {
		err = cause
	}
	if err != nil {
		return fmt.Errorf("suite %s: %w", s.name, err)
	}
	return nil
}

func (s suite) layOut(brokers []rig.Broker, dir string, abort context.CancelCauseFunc) ([]*cluster, error) {
	if i := slices.IndexFunc(brokers, func(b rig.Broker) bool { return b.Name() == s.onlyFor }); i >= 0 {
		brokers = brokers[i : i+1]
	}
	if !slices.ContainsFunc(s.steps, step.floored) {
		brokers = slices.DeleteFunc(slices.Clone(brokers), isFloor)
	}
	ports := rig.NewPortPicker()
	var clusters []*cluster
	for _, b := range brokers {
		c, err := rig.NewCluster(b, s.nodes, dir, ports, abort)
		if err != nil {
			return nil, err
		}
		c.Configure(s.settings)
		c.LimitOpenFiles(s.openFiles)
		c.Confine(s.cores)
		clusters = append(clusters, &cluster{Cluster: c})
	}
	return clusters, s.secure(clusters, dir, ports)
}

func (s suite) secure(clusters []*cluster, dir string, ports *rig.PortPicker) error {
	if s.protocol == "" {
		return nil
	}
	security, err := rig.NewSecurity(s.protocol, dir)
	for i := 0; err == nil && i < len(clusters); i++ {
		err = clusters[i].Secure(security, ports)
	}
	return err
}

func (s suite) measure(ctx context.Context, clusters []*cluster, memory *reserve) (rows []row, err error) {
	for _, c := range clusters {
		if err := c.open(ctx); err != nil {
			return nil, err
		}
	}
	for _, st := range s.steps {
		measured, err := st.run(ctx, clusters, s.rounds, memory)
		if err != nil {
			return rows, err
		}
		rows = append(rows, measured...)
	}
	return rows, nil
}
