// Keeps a virtual machine's free memory ready for use, as a real machine's is.
//
// Linux hands each wholly free huge page back to its host. The machine stands still for tens of
// milliseconds while it does, and whoever uses the page next is charged for getting it back.

package main

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	hugePage = 2 * mib
	// More than the largest round and Kafka's heap need together.
	readyBytes = 8 * gib
)

// keepMemoryReady uses so many bytes of huge pages once, or half of the free memory if that is less.
// It frees all but one small page of each, which it holds until the process ends.
func keepMemoryReady(bytes int) error {
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return err
	}
	bytes = min(bytes, int(system.Freeram)*int(system.Unit)/2)
	area, err := unix.Mmap(-1, 0, bytes+hugePage, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return fmt.Errorf("mapping %d bytes: %w", bytes, err)
	}
	area = area[-uintptr(unsafe.Pointer(&area[0]))%hugePage:]
	for ; len(area) >= hugePage; area = area[hugePage:] {
		if err := pin(area[:hugePage]); err != nil {
			return fmt.Errorf("readying memory, which takes transparent huge pages: %w", err)
		}
	}
	return nil
}

func pin(page []byte) error {
	held, rest := page[:os.Getpagesize()], page[os.Getpagesize():]
	return inTurn(
		func() error { return unix.Madvise(page, unix.MADV_HUGEPAGE) },
		// The first write brings in all of it.
		func() error { held[0] = 1; return unix.Madvise(page, unix.MADV_NOHUGEPAGE) },
		// Advice on a part splits it, so that the rest can be freed.
		func() error { return unix.Madvise(held, unix.MADV_COLD) },
		func() error { return unix.Madvise(rest, unix.MADV_DONTNEED) },
	)
}
