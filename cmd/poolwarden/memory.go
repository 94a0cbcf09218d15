package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The operator's heap is almost all caches, and Go's default would keep as much
// again spare. A low fixed GOGC would instead collect a small heap so often that
// admission slows. So the spare room is spareHeap, within these bounds.
const (
	spareHeap                  = 6 << 20
	minGCPercent, maxGCPercent = 25, 200
)

// tuneCollector sets the collector's target after each collection, unless GOGC says what it should be.
func tuneCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * spareHeap / max(1, live[0].Value.Uint64())
	debug.SetGCPercent(int(min(max(percent, minGCPercent), maxGCPercent))) //nolint:gosec // bounded just here
	// The cleanup of an object that is garbage from the start runs after the next collection.
	runtime.AddCleanup(new([64]byte), func(struct{}) { tuneCollector() }, struct{}{})
}
