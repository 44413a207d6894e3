// Finds the moments at which the machine itself stood still.
//
// All of a virtual machine may stop for milliseconds whenever anything in it reads or writes much.
// A thread of real-time priority on each core can tell that from a broker's own work, which never
// keeps it waiting.

package main

import (
	"log"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	sentryNap = time.Millisecond
	// A sentry that oversleeps by this much has seen a stall.
	sentrySlack = 500 * time.Microsecond
)

type stall struct{ from, to time.Time }

type stalls []stall

// stallsDuring returns none where real-time priority is not to be had.
func stallsDuring(work func()) (seen stalls) {
	var cores unix.CPUSet
	if err := unix.SchedGetaffinity(0, &cores); err != nil {
		log.Printf("stalls of the machine are not watched: %v", err)
	}
	// A sentry keeps its place in Go's scheduler while it sleeps, so that it never waits for one.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + cores.Count()))
	// A collection stops the sentries, which would pass for a stall.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var sentries sync.WaitGroup
	var lock sync.Mutex
	var over atomic.Bool
	for core, left := 0, cores.Count(); left > 0; core++ {
		if cores.IsSet(core) {
			left--
			sentries.Go(func() {
				own := standSentry(core, &cores, &over)
				lock.Lock()
				defer lock.Unlock()
				seen = append(seen, own...)
			})
		}
	}
	work()
	over.Store(true)
	sentries.Wait()
	return seen
}

// standSentry gives its thread back as it found it. Were the thread to end, so would every broker
// that it has started.
func standSentry(core int, cores *unix.CPUSet, over *atomic.Bool) (seen stalls) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, err := unix.SchedGetAttr(0, 0); err == nil {
		defer unix.SchedSetAttr(0, usual, 0)
	}
	defer unix.SchedSetaffinity(0, cores)
	var only unix.CPUSet
	only.Set(core)
	err := inTurn(
		func() error { return unix.SchedSetaffinity(0, &only) },
		func() error { return unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}, 0) },
	)
	if err != nil {
		log.Printf("stalls of core %d are not watched: %v", core, err)
		return nil
	}
	nap := unix.NsecToTimespec(sentryNap.Nanoseconds())
	for !over.Load() {
		from := time.Now()
		unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&nap)), 0, 0)
		if to := time.Now(); to.Sub(from) > sentryNap+sentrySlack {
			seen = append(seen, stall{from, to})
		}
	}
	return seen
}

// touch says whether a record was under way during a stall, or while what had piled up in it was
// worked off, which is taken to last as long again.
func (all stalls) touch(due, delivered time.Time) bool {
	return slices.ContainsFunc(all, func(s stall) bool {
		return delivered.After(s.from) && due.Before(s.to.Add(s.to.Sub(s.from)))
	})
}
