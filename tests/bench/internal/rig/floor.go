// Compiling and launching the floor, which answers only what the CPU and latency workloads ask.

package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

type floor struct{ binary string }

func (o Options) buildFloor(ctx context.Context) (Broker, error) {
	binary := o.Path(".deps/floor")
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return nil, err
	}
	sources, _ := filepath.Glob(o.Path("tests/bench/floor/*.c")) // Only a bad pattern fails.
	compile := exec.CommandContext(ctx, "cc", append([]string{"-O2", "-pthread", "-o", binary}, sources...)...)
	if out, err := compile.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the floor: %w\n%s", err, out)
	}
	return floor{binary}, nil
}

func (floor) Name() string { return FloorName }

func (floor) prepare(_ context.Context, n *Node, _ []*Node) error {
	return os.Mkdir(n.DataDir(), 0o700)
}

func (f floor) command(n *Node, all []*Node) *exec.Cmd {
	args := []string{strconv.Itoa(int(n.ID))}
	for _, other := range all {
		_, port, _ := strings.Cut(other.addr, ":")
		args = append(args, port)
	}
	cmd := exec.Command(f.binary, args...)
	cmd.Dir = n.DataDir()
	return cmd
}

// A node of the floor answers Metadata only once it has reached its peers.
func (floor) checkReady(context.Context, *Node) error { return nil }

// The floor syncs as often as Carril.
func (floor) Aftermath() time.Duration { return carril{}.Aftermath() }
