// Keeps live clients and nodes on cores of their own, as they would be on machines of their own.

package main

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A split has two lists of cores, as taskset takes them. An empty one means all.
type split struct{ live, nodes string }

// splitCores gives the live clients the first of our cores, and the nodes the rest.
func splitCores() (split, error) {
	var ours unix.CPUSet
	if err := unix.SchedGetaffinity(0, &ours); err != nil {
		return split{}, err
	}
	var cores []string
	for core := 0; len(cores) < ours.Count(); core++ {
		if ours.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	if len(cores) < 2 {
		return split{}, errors.New("it takes two cores")
	}
	return split{live: cores[0], nodes: strings.Join(cores[1:], ",")}, nil
}
