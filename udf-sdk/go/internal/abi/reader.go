package abi

import "encoding/binary"

// Reader steps through the frames of a call. It holds offsets, since storing a pointer costs a
// write barrier.
type Reader struct {
	// Index, Tag and Flags are those of the current frame.
	Index int
	Tag   Tag
	Flags Flags

	data                       []byte
	key, value, valueEnd, next int
}

// NewReader starts before the first frame of data, which must be well formed.
func NewReader(data []byte) *Reader {
	return &Reader{Index: -1, data: data}
}

// Next moves to the next frame, and reports whether there is one.
func (r *Reader) Next() bool {
	at := r.next
	if at >= len(r.data) {
		return false
	}
	header := (*[headerSize]byte)(r.data[at:])
	flags := Flags(header[1])
	at += headerSize
	if flags&HasTime != 0 {
		at += 8
	}
	r.key = at
	at += int(binary.LittleEndian.Uint32(header[4:]))
	r.value = at
	at += int(binary.LittleEndian.Uint32(header[8:]))
	r.valueEnd = at
	if flags&HasAttrs != 0 {
		at += 4 + int(binary.LittleEndian.Uint32(r.data[at:]))
	}
	r.Tag, r.Flags, r.next = Tag(header[0]), flags, at
	r.Index++
	return true
}

// Place is a point between two frames.
type Place struct{ index, next int }

// Place is the point after the current frame.
func (r *Reader) Place() Place { return Place{r.Index, r.next} }

// Seek makes Next go on from place.
func (r *Reader) Seek(place Place) { r.Index, r.next = place.index, place.next }

// Key is the frame's key. Like Value and Attrs, it is a view of the call's buffer.
func (r *Reader) Key() []byte { return r.data[r.key:r.value] }

// Value is the frame's value, or nil if that is null.
func (r *Reader) Value() []byte {
	if r.Flags&Null != 0 {
		return nil
	}
	return r.data[r.value:r.valueEnd]
}

// Number is the value of a frame that holds an i64.
func (r *Reader) Number() int64 { return int64(binary.LittleEndian.Uint64(r.Value())) }

// Time is the frame's timestamp, or 0 if it has none.
func (r *Reader) Time() int64 {
	if r.Flags&HasTime == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(r.data[r.key-8:]))
}

// Attrs is the frame's attributes, for CutAttr.
func (r *Reader) Attrs() []byte {
	if r.Flags&HasAttrs == 0 {
		return nil
	}
	return r.data[r.valueEnd+4 : r.next]
}

// CutAttr splits the first attribute from the rest.
func CutAttr(attrs []byte) (tag byte, body, rest []byte) {
	end := attrHeaderSize + int(binary.LittleEndian.Uint32(attrs[1:]))
	return attrs[0], attrs[attrHeaderSize:end], attrs[end:]
}
