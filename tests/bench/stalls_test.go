package main

import (
	"testing"
	"time"
)

func TestAStallTouchesTheRecordsUnderWayAndThoseBehindThem(t *testing.T) {
	at := func(ms int) time.Time { return time.UnixMilli(int64(ms)) }
	seen := stalls{{at(100), at(110)}}
	for _, record := range []struct {
		due, delivered int
		touched        bool
	}{{90, 99, false}, {90, 101, true}, {105, 111, true}, {119, 121, true}, {121, 200, false}} {
		if seen.touch(at(record.due), at(record.delivered)) != record.touched {
			t.Errorf("%+v is judged wrongly", record)
		}
	}
}
