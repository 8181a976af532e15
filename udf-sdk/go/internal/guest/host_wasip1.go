package guest

import (
	"log/slog"
	"slices"
	"unsafe"

	"wasmill/internal/abi"
)

// The host reads and writes these between calls. As globals they are safe from the collector.
var input, manifest []byte

func init() {
	slog.SetDefault(slog.New(NewLogHandler(hostLog)))
}

//go:wasmimport wasmill log
func hostLog(level int32, text string)

//go:wasmimport wasmill fail
func hostFail(reason string)

//go:wasmimport wasmill state
//go:noescape
func hostState(request *byte, size uint32, out *byte, room uint32) uint32

// AskState carries out a request on a named state. The answer uses buffer's memory if it fits.
func AskState(request, buffer []byte) []byte {
	size := hostState(unsafe.SliceData(request), uint32(len(request)), unsafe.SliceData(buffer), uint32(cap(buffer)))
	if int(size) > cap(buffer) {
		buffer = slices.Grow(buffer[:0], int(size))
		hostState(unsafe.SliceData(request), 0, unsafe.SliceData(buffer), size)
	}
	return buffer[:size]
}

// Fail ends the call as a trap does.
func Fail(reason string) { hostFail(reason) }

//go:wasmexport wasmill_manifest
func exportManifest() uint64 {
	manifest = Manifest()
	return span(manifest)
}

//go:wasmexport wasmill_cursor
func exportCursor() *uint32 { return &Reply.Input }

//go:wasmexport wasmill_buffer
func exportBuffer(size uint32) *byte {
	// Let go of the old buffer first, so that its memory can be used again.
	input = nil
	input = make([]byte, size)
	return unsafe.SliceData(input)
}

//go:wasmexport wasmill_call
func exportCall(function, op, size uint32) uint64 {
	return span(Call(int(function), abi.Op(op), input[:size]))
}

func span(data []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(data))))<<32 | uint64(len(data))
}
