// Launching Carril, with its default settings unless told otherwise.

package rig

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

type carril struct {
	name     string
	binary   string
	settings []string
}

func findCarril(name, binary string, settings []string) (Broker, error) {
	if _, err := exec.LookPath(binary); err != nil {
		return nil, fmt.Errorf("%w; run `cargo build --release` or pass -carril", err)
	}
	return carril{name: name, binary: binary, settings: settings}, nil
}

func (c carril) Name() string { return c.name }

// Carril has no format step.
func (carril) prepare(context.Context, *Node, []*Node) error { return nil }

func (c carril) command(n *Node, all []*Node) *exec.Cmd {
	args := []string{"serve", "--data-dir", n.DataDir(), "--listen", n.addr, "--http", n.httpAddr}
	if n.security != nil {
		args = append(args, "--listen", n.secureListener())
	}
	if len(all) > 1 {
		args = append(args, "--node-id", strconv.Itoa(int(n.ID)), "--peer-listen", n.peerAddr, "--voters", voters(all))
	}
	for _, setting := range slices.Concat(n.commonSettings(), c.settings) {
		args = append(args, "--set", setting)
	}
	return exec.Command(c.binary, args...)
}

// Carril syncs its logs every 5 s (log.flush.offset.checkpoint.interval.ms), and pays for that here.
func (carril) Aftermath() time.Duration { return 5500 * time.Millisecond }

func (carril) checkReady(ctx context.Context, n *Node) error {
	_, err := n.call(ctx, http.MethodGet, "/readyz", nil)
	return err
}
