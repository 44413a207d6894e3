// One broker process, through its starts and deaths.

package rig

import (
	"cmp"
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

// A Node keeps its ports and directory across restarts.
type Node struct {
	ID                       int32
	brokerName               string
	Dir                      string
	addr, peerAddr, httpAddr string
	secureAddr               string
	security                 *Security
	settings                 []string // NAME=VALUE, the same for both brokers
	openFiles                int      // the limit on descriptors; 0 leaves ours
	cores                    string   // as taskset takes them; "" leaves ours
	Process                  *Process // the latest one; nil before the first start
}

// A Process is one run of a node.
type Process struct {
	*os.Process
	Started time.Time
	doomed  atomic.Bool // we asked for its end
	exited  chan struct{}
}

func (n *Node) String() string  { return fmt.Sprintf("%s node %d", n.brokerName, n.ID) }
func (n *Node) DataDir() string { return filepath.Join(n.Dir, "data") }
func (n *Node) logFile() string { return filepath.Join(n.Dir, "output.log") }

// start launches the node, and calls abort should it ever exit unasked.
func (n *Node) start(cmd *exec.Cmd, abort context.CancelCauseFunc) error {
	output, err := os.OpenFile(n.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer output.Close()
	if n.openFiles > 0 {
		script := fmt.Sprintf(`ulimit -n %d && exec "$@"`, n.openFiles)
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, cmd.Args...)
	}
	KeepTo(n.cores, cmd)
	cmd.Dir, cmd.Stdout, cmd.Stderr = cmp.Or(cmd.Dir, n.Dir), output, output
	// Ctrl-C reaches only the benchmark, which cleans up; if that is killed, its brokers go with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", n, err)
	}
	n.Process = &Process{Process: cmd.Process, Started: started, exited: make(chan struct{})}
	go n.watch(cmd, n.Process, abort)
	log.Printf("%s: pid %d, listening on %s", n, cmd.Process.Pid, n.addr)
	return nil
}

func (n *Node) watch(cmd *exec.Cmd, p *Process, abort context.CancelCauseFunc) {
	defer close(p.exited)
	_ = cmd.Wait() // ProcessState tells the same, and covers a clean exit too.
	if !p.doomed.Load() {
		abort(fmt.Errorf("%s ended by itself (%s)", n, cmd.ProcessState))
	}
}

func (n *Node) Kill() {
	if p := n.Process; p != nil {
		p.doomed.Store(true)
		_ = p.Kill() // Fails only if it is gone already.
		<-p.exited
	}
}

// Terminate asks for a clean stop and waits for it.
func (n *Node) Terminate(ctx context.Context) error {
	n.Process.doomed.Store(true)
	if err := n.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-n.Process.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s to stop: %w", n, context.Cause(ctx))
	}
}

func (n *Node) logTail() string {
	text, err := os.ReadFile(n.logFile())
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// KeepTo confines a command to some cores, listed as taskset takes them, unless there are none.
func KeepTo(cores string, cmd *exec.Cmd) {
	if cores != "" {
		cmd.Args = append([]string{"env", "taskset", "--cpu-list", cores, cmd.Path}, cmd.Args[1:]...)
		cmd.Path = "/usr/bin/env"
	}
}
