package wasmill

import (
	"encoding/binary"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
)

// Context is what is known of a record beside its value. The next record reuses the struct, but
// whatever you copy from it stays as it is. Times are in epoch milliseconds.
type Context struct {
	// Key is the record's key, if HasKey. It may hold any bytes.
	Key    string
	HasKey bool
	// Time is the record's timestamp, if HasTime.
	Time    int64
	HasTime bool
	// PreviousKey is the key that the step's key_by replaced.
	PreviousKey string
	// Window is set in an aggregate's result, and for a record that a time window produced.
	Window *Window
	// Headers are the record's headers, in their order.
	Headers []Header
	// Input is the entry of the step's input list that the record came by, counting from 0.
	Input int
	// Watermark is how far event time has come in a process function, starting at math.MinInt64.
	Watermark int64
	// ProcessingTime is the clock that a process function's timers are measured against.
	ProcessingTime int64
}

// Window is a span of time, from Start to just before End.
type Window struct {
	Start, End int64
	// Firing is how often this key's window has fired before.
	Firing int
}

// Header is a record header, as in Kafka. A nil Value is null.
type Header struct {
	Name  string
	Value []byte
}

// read takes all that the current frame says.
func (c *Context) read(in *abi.Reader) {
	c.Key, c.HasKey = codec.KeepText(in.Key()), in.Flags&abi.HasKey != 0
	c.Time, c.HasTime = in.Time(), in.Flags&abi.HasTime != 0
	c.PreviousKey, c.Window, c.Headers, c.Input = "", nil, nil, 0
	le := binary.LittleEndian
	for attrs := in.Attrs(); len(attrs) > 0; {
		tag, body, rest := abi.CutAttr(attrs)
		attrs = rest
		switch tag {
		case abi.AttrWindow:
			c.Window = &Window{int64(le.Uint64(body)), int64(le.Uint64(body[8:])), int(le.Uint32(body[16:]))}
		case abi.AttrHeader:
			end := 4 + le.Uint32(body)
			c.Headers = append(c.Headers, Header{codec.KeepText(body[4:end]), codec.Keep(body[end:])})
		case abi.AttrNullHeader:
			c.Headers = append(c.Headers, Header{Name: codec.KeepText(body)})
		case abi.AttrPreviousKey:
			c.PreviousKey = codec.KeepText(body)
		case abi.AttrUnionInput:
			c.Input = int(le.Uint32(body))
		}
	}
}
