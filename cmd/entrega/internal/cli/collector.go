package cli

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
)

const (
	// memoryVariable holds the container's memory limit in bytes. The manifests set it from the limit itself.
	memoryVariable = "ENTREGA_MEMORY_LIMIT"
	// outsideHeap is left for the program's own pages and for SQLite's caches.
	outsideHeap = 72 << 20
)

// paceCollector lets the heap grow by half of itself plus half of ballastBytes between collections, and by
// less where that would pass the container's limit. Go's default, by all of itself, spends a sixth of a busy
// dispatcher's time on a small heap, and doubles a large one. The ballast is never touched, so it takes no memory.
func paceCollector(ballastBytes int) (ballast []byte, err error) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil, nil
	}
	if text := os.Getenv(memoryVariable); text != "" {
		limit, err := strconv.ParseInt(text, 10, 64)
		if err != nil || limit <= 0 {
			return nil, fmt.Errorf("%s: %q is not a number of bytes", memoryVariable, text)
		}
		debug.SetMemoryLimit(max(limit-outsideHeap, limit*3/4) + int64(ballastBytes))
	}
	debug.SetGCPercent(50)
	return make([]byte, ballastBytes), nil
}
