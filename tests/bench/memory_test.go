package main

import "testing"

func TestOnlyBlocksBelowAHugePageAreReady(t *testing.T) {
	const lists = `Node 0, zone    DMA32      2      0      0      0      0      0      0      0      1      0      1
Node 0, zone   Normal      0      1      0      0      0      0      0      0      2      3      0
`
	if ready := bytesInSmallBlocks(lists, 4*kib); ready != 3*mib+16*kib {
		t.Errorf("%d bytes are ready", ready)
	}
}
