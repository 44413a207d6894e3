// One broker process, through its starts and deaths.

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const logTailLines = 15

type node struct {
	id                       int32
	brokerName               string
	dir                      string
	addr, peerAddr, httpAddr string
	process                  *process // the latest one; nil before the first start
}

type process struct {
	*os.Process
	started time.Time
	doomed  atomic.Bool // we asked for its end
	exited  chan struct{}
}

func (n *node) String() string  { return fmt.Sprintf("%s node %d", n.brokerName, n.id) }
func (n *node) dataDir() string { return filepath.Join(n.dir, "data") }
func (n *node) logFile() string { return filepath.Join(n.dir, "output.log") }

// start launches the node, and calls abort should it ever exit unasked.
func (n *node) start(cmd *exec.Cmd, abort context.CancelCauseFunc) error {
	output, err := os.OpenFile(n.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.dir, output, output
	// Ctrl-C reaches only the benchmark, which cleans up; if that is killed, its brokers go with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", n, err)
	}
	n.process = &process{Process: cmd.Process, started: started, exited: make(chan struct{})}
	go n.watch(cmd, n.process, abort)
	log.Printf("%s: pid %d, listening on %s", n, cmd.Process.Pid, n.addr)
	return nil
}

func (n *node) watch(cmd *exec.Cmd, p *process, abort context.CancelCauseFunc) {
	defer close(p.exited)
	_ = cmd.Wait() // ProcessState tells the same, and covers a clean exit too.
	if !p.doomed.Load() {
		abort(fmt.Errorf("%s ended by itself (%s)", n, cmd.ProcessState))
	}
}

func (n *node) kill() {
	if p := n.process; p != nil {
		p.doomed.Store(true)
		_ = p.Kill() // Fails only if it is gone already.
		<-p.exited
	}
}

// terminate asks for a clean stop and waits for it.
func (n *node) terminate(ctx context.Context) error {
	n.process.doomed.Store(true)
	if err := n.process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-n.process.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s to stop: %w", n, context.Cause(ctx))
	}
}

func (n *node) logTail() string {
	text, err := os.ReadFile(n.logFile())
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}
