// Keeps a virtual machine's free memory ready for use, as a real machine's is.
//
// Linux hands each wholly free huge page back to its host. The machine stands still for tens of
// milliseconds while it does, and whoever uses the page next is charged for getting it back.

package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	hugePage = 2 * mib
	// More than the largest round and Kafka's heap need together.
	readyBytes = 8 * gib
)

// A reserve is so many bytes that are meant to be ready.
type reserve struct{ bytes int }

// refill is for between rounds, since the kernel undoes all of it whenever it compacts memory.
func (r *reserve) refill() {
	if err := r.refillIfLow(); err != nil {
		log.Printf("a virtual machine's figures will be noisier: %v", err)
		r.bytes = 0
	}
}

func (r *reserve) refillIfLow() error {
	if r.bytes == 0 {
		return nil
	}
	lists, err := os.ReadFile("/proc/buddyinfo")
	if err != nil {
		return err
	}
	// The lists lack what a kernel has yet to initialise.
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return err
	}
	bytes := min(r.bytes, int(machine.Freeram)*int(machine.Unit)/2)
	if bytesInSmallBlocks(string(lists), os.Getpagesize()) >= bytes/4 {
		return nil
	}
	log.Printf("readying %d MiB of memory", bytes/mib)
	return makeReady(bytes)
}

// bytesInSmallBlocks sums the kernel's free lists of blocks below a huge page.
func bytesInSmallBlocks(lists string, pageSize int) (ready int) {
	const labels = 4 // Node 0, zone Normal
	for line := range strings.Lines(lists) {
		for order, field := range strings.Fields(line)[labels:] {
			count, _ := strconv.Atoi(field)
			if size := pageSize << order; size < hugePage {
				ready += count * size
			}
		}
	}
	return ready
}

// makeReady uses so many bytes of huge pages once. It frees all but one small page of each, which it
// holds until the process ends.
func makeReady(bytes int) error {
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
