// Launching Carril, with its default settings unless told otherwise.

package main

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"time"
)

type carril struct {
	binary   string
	settings []string
}

func findCarril(binary string, settings []string) (broker, error) {
	if _, err := exec.LookPath(binary); err != nil {
		return nil, fmt.Errorf("%w; run `cargo build --release` or pass -carril", err)
	}
	return carril{binary: binary, settings: settings}, nil
}

func (carril) name() string { return carrilName }

// Carril has no format step.
func (carril) prepare(context.Context, *node, []*node) error { return nil }

func (c carril) command(n *node, all []*node) *exec.Cmd {
	args := []string{"serve", "--data-dir", n.dataDir(), "--listen", n.addr, "--http", n.httpAddr}
	if len(all) > 1 {
		args = append(args, "--node-id", strconv.Itoa(int(n.id)), "--peer-listen", n.peerAddr, "--voters", voters(all))
	}
	for _, setting := range c.settings {
		args = append(args, "--set", setting)
	}
	return exec.Command(c.binary, args...)
}

// Carril syncs its logs every 5 s (log.flush.offset.checkpoint.interval.ms), and pays for that here.
func (carril) aftermath() time.Duration { return 5500 * time.Millisecond }

func (carril) checkReady(ctx context.Context, n *node) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.httpAddr+"/readyz", nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("/readyz answers %s", response.Status)
	}
	return nil
}
