package abi

import "encoding/binary"

// Writer builds a reply.
type Writer struct {
	// Input is the index of the frame that new frames answer.
	Input uint32
	// Len is the number of bytes written. Lowering it takes frames back.
	Len int
	// Limit is the most bytes that it holds. Past that it calls Full, which must not return.
	Limit int
	Full  func()

	data []byte
}

// Bytes is the frames written so far.
func (w *Writer) Bytes() []byte { return w.data[:w.Len] }

// Put writes a frame. It uses time only with HasTime, and sets HasAttrs by itself.
func (w *Writer) Put(tag Tag, flags Flags, time int64, key, value, attrs string) {
	size := headerSize + len(key) + len(value)
	if flags&HasTime != 0 {
		size += 8
	}
	flags &^= HasAttrs
	if attrs != "" {
		flags |= HasAttrs
		size += 4 + len(attrs)
	}
	if w.Len+size > len(w.data) {
		w.grow(size)
	}
	out := w.data[w.Len : w.Len+size]
	w.Len += size
	w.putHeader((*[headerSize]byte)(out), tag, flags, len(key), len(value))
	at := headerSize
	if flags&HasTime != 0 {
		binary.LittleEndian.PutUint64(out[at:], uint64(time))
		at += 8
	}
	if key != "" {
		at += copy(out[at:], key)
	}
	at += copy(out[at:], value)
	if attrs != "" {
		binary.LittleEndian.PutUint32(out[at:], uint32(len(attrs)))
		copy(out[at+4:], attrs)
	}
}

// PutNumber is a quicker Put for a frame with an 8-byte value and at most a key.
func (w *Writer) PutNumber(tag Tag, flags Flags, key string, bits uint64) {
	size := headerSize + len(key) + 8
	if w.Len+size > len(w.data) {
		w.grow(size)
	}
	out := w.data[w.Len : w.Len+size]
	w.Len += size
	w.putHeader((*[headerSize]byte)(out), tag, flags, len(key), 8)
	binary.LittleEndian.PutUint64(out[size-8:], bits)
	if key != "" {
		copy(out[headerSize:], key)
	}
}

// Append writes frames that are already encoded.
func (w *Writer) Append(frames []byte) {
	if w.Len+len(frames) > len(w.data) {
		w.grow(len(frames))
	}
	w.Len += copy(w.data[w.Len:], frames)
}

func (w *Writer) putHeader(header *[headerSize]byte, tag Tag, flags Flags, key, value int) {
	binary.LittleEndian.PutUint32(header[0:], uint32(tag)|uint32(flags)<<8|w.Input<<16)
	binary.LittleEndian.PutUint64(header[4:], uint64(key)|uint64(value)<<32)
}

// grow never makes room past the limit, so that the limit needs no other check.
func (w *Writer) grow(more int) {
	need := w.Len + more
	if need > w.Limit {
		w.Full()
	}
	data := make([]byte, min(max(need, 2*len(w.data), 4096), w.Limit))
	copy(data, w.Bytes())
	w.data = data
}

// AppendHeader adds a record header to attrs. A nil value is null.
func AppendHeader(attrs []byte, name string, value []byte) []byte {
	if value == nil {
		attrs = binary.LittleEndian.AppendUint32(append(attrs, AttrNullHeader), uint32(len(name)))
		return append(attrs, name...)
	}
	attrs = binary.LittleEndian.AppendUint32(append(attrs, AttrHeader), uint32(4+len(name)+len(value)))
	attrs = binary.LittleEndian.AppendUint32(attrs, uint32(len(name)))
	return append(append(attrs, name...), value...)
}
