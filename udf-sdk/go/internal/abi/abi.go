// Package abi reads and writes the frames of Wasmill's record ABI.
package abi

// Version is the version of the ABI.
const Version = 1

// Op is what a call asks for.
type Op uint32

// The operations.
const (
	Open Op = iota
	Apply
	Scan
	Result
	Migrate
)

// Tag says what a frame is. Tags 1 to 63 are records of the named outputs.
type Tag uint8

// The tags that this SDK reads or writes.
const (
	Record       Tag = 0
	Watermark    Tag = 64
	Clock        Tag = 67
	State        Tag = 80
	Merge        Tag = 81
	Timer        Tag = 82
	Cancel       Tag = 83
	Error        Tag = 84
	Defer        Tag = 85
	Unsaved      Tag = 86
	Config       Tag = 96
	File         Tag = 97
	ReplyLimit   Tag = 98
	StateVersion Tag = 99
)

// Flags says which parts a frame has.
type Flags uint8

// The flags.
const (
	HasKey Flags = 1 << iota
	Null
	HasTime
	HasAttrs
	ClearKey
	ClearTime
)

// The tags of attributes.
const (
	AttrWindow      = 1
	AttrHeader      = 2
	AttrNullHeader  = 3
	AttrPreviousKey = 5
	AttrUnionInput  = 6
	AttrStateName   = 7
)

// MaxTimerTag is the most bytes in a timer's tag.
const MaxTimerTag = 256

const (
	headerSize     = 12
	attrHeaderSize = 5
)
