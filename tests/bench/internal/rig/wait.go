// Waiting for conditions and moments, more finely than Go's timers allow.

package rig

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

const (
	LongestWait  = 3 * time.Minute
	shortestPoll = 200 * time.Microsecond
	longestPoll  = 100 * time.Millisecond
)

// Await retries check until it passes. The pause is a hundredth of the time waited so far: that
// times a start of 10 ms as truly as one of 10 s, and takes next to no CPU from the latter.
func Await(ctx context.Context, what string, check func() error) error {
	began := time.Now()
	for {
		err := check()
		waited := time.Since(began)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil || waited > LongestWait:
			return fmt.Errorf("gave up waiting for %s after %s: %w", what, waited.Round(time.Millisecond), err)
		}
		SleepUntil(time.Now().Add(min(max(waited/100, shortestPoll), longestPoll)))
	}
}

// SleepUntil asks the kernel, because an idle Go runtime rounds sleeps up to a millisecond.
func SleepUntil(moment time.Time) {
	for left := time.Until(moment); left > 0; left = time.Until(moment) {
		span := unix.NsecToTimespec(left.Nanoseconds())
		_ = unix.Nanosleep(&span, nil) // An interrupted sleep goes round again.
	}
}

// Pause lets a stretch of time that is itself being observed go by.
func Pause(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
