package codec

import (
	"runtime"
	"unsafe"
)

// Short values are cut from a shared chunk, so that a record costs no allocation. The chunk is
// small because a value that a function keeps holds all of it in memory.
const (
	chunkSize = 4096
	maxShared = chunkSize / 4
)

var (
	chunk *[chunkSize]byte
	used  = chunkSize
)

// Keep copies data to memory that is never used again. The result is not nil.
func Keep(data []byte) []byte {
	// Native tests may run in parallel, and must not share a chunk.
	if len(data) == 0 || len(data) > maxShared || runtime.GOARCH != "wasm" {
		return append([]byte{}, data...)
	}
	start := used
	if start+len(data) > chunkSize {
		chunk, start = new([chunkSize]byte), 0
	}
	used = start + len(data)
	kept := chunk[start:used:used]
	copy(kept, data)
	return kept
}

// KeepText is Keep for a string.
func KeepText(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	return View(Keep(data))
}

// View is data as a string, with no copy. It must not be used after data changes.
func View(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
