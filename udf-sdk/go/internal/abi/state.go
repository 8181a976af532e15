package abi

import "encoding/binary"

// Action is what a request on a named state does.
type Action uint8

// The actions.
const (
	StateGet Action = iota
	StatePut
	StateRemove
	StateCount
	StateClear
	StateAppend
	StateRange
	StateTrim
	StateScan
)

// Where a StateScan begins.
const (
	ScanStart byte = iota
	ScanAt
	ScanAfter
)

// MergedState is added to a state's index to read the accumulator that a Merge frame brings.
const MergedState = 128

// AppendItem adds item to data, behind its length.
func AppendItem(data []byte, item string) []byte {
	return append(binary.LittleEndian.AppendUint32(data, uint32(len(item))), item...)
}

// CutItem splits what AppendItem wrote at the start of data from the rest.
func CutItem(data []byte) (item, rest []byte) {
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[4:end], data[end:]
}
