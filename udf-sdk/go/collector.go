package wasmill

import (
	"errors"
	"runtime"
	"slices"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
)

// Collector takes the records that a function emits. Each inherits the input's key and timestamp
// unless it sets or clears them. A value that cannot be encoded fails the input.
//
// The zero value is for unit tests: it keeps what it is given, for Values and Records.
type Collector[T any] struct {
	codec codec.Codec[T]
	tag   abi.Tag
	live  bool
	kept  []Record[T]
}

// Record is what a unit test's collector was given. Parts that were not set are zero.
type Record[T any] struct {
	Key     string
	Value   T
	Time    int64
	Headers []Header
}

// connect makes c write to the reply, as the output with this tag.
func (c *Collector[T]) connect(tag abi.Tag) *Collector[T] {
	*c = Collector[T]{codec: codec.For[T](), tag: tag, live: true}
	return c
}

// Emit emits a value.
func (c *Collector[T]) Emit(value T) {
	if c.codec.IsNumber {
		guest.Reply.PutNumber(c.tag, 0, "", codec.Bits(&value))
	} else {
		c.emit(0, 0, "", &value, nil)
	}
}

// EmitKeyed emits a value under a new key.
func (c *Collector[T]) EmitKeyed(key string, value T) {
	if c.codec.IsNumber {
		guest.Reply.PutNumber(c.tag, abi.HasKey, key, codec.Bits(&value))
	} else {
		c.emit(abi.HasKey, 0, key, &value, nil)
	}
}

// Record starts a record that sets more than its key:
//
//	out.Record().Key(user).Time(ts).Emit(amount)
func (c *Collector[T]) Record() Builder[T] { return Builder[T]{out: c} }

// Records returns what a unit test's collector was given.
func (c *Collector[T]) Records() []Record[T] { return c.kept }

// Values returns the values of Records.
func (c *Collector[T]) Values() []T {
	var values []T
	for _, record := range c.kept {
		values = append(values, record.Value)
	}
	return values
}

func (c *Collector[T]) emit(flags abi.Flags, time int64, key string, value *T, headers []Header) {
	if !c.live {
		c.keep(Record[T]{key, *value, time, headers})
		return
	}
	data, null, err := c.codec.Encode(value)
	if err != nil {
		guest.Reject(err)
		return
	}
	if null {
		flags |= abi.Null
	}
	var attrs []byte
	for _, header := range headers {
		attrs = abi.AppendHeader(attrs, header.Name, header.Value)
	}
	guest.Reply.Put(c.tag, flags, time, key, data, codec.View(attrs))
}

func (c *Collector[T]) keep(record Record[T]) {
	if runtime.GOARCH == "wasm" {
		guest.Reject(errors.New("the collector leads nowhere; name it with the function's wasmill.Output"))
		return
	}
	record.Value = mustClone(record.Value)
	c.kept = append(c.kept, record)
}

// mustClone passes a unit test's value through its encoding, as a job would.
func mustClone[T any](value T) T {
	values := codec.For[T]()
	value, err := values.Clone(value)
	if err != nil {
		panic(err)
	}
	return value
}

// Builder is a record in the making. It goes out when Emit gives it its value.
type Builder[T any] struct {
	out     *Collector[T]
	flags   abi.Flags
	key     string
	time    int64
	headers []Header
}

// Key sets the key.
func (b Builder[T]) Key(key string) Builder[T] {
	b.key, b.flags = key, b.flags&^abi.ClearKey|abi.HasKey
	return b
}

// NoKey leaves the record without a key.
func (b Builder[T]) NoKey() Builder[T] {
	b.key, b.flags = "", b.flags&^abi.HasKey|abi.ClearKey
	return b
}

// Time sets the timestamp, in epoch milliseconds.
func (b Builder[T]) Time(time int64) Builder[T] {
	b.time, b.flags = time, b.flags&^abi.ClearTime|abi.HasTime
	return b
}

// NoTime leaves the record without a timestamp.
func (b Builder[T]) NoTime() Builder[T] {
	b.time, b.flags = 0, b.flags&^abi.HasTime|abi.ClearTime
	return b
}

// Headers adds headers. Headers(ctx.Headers...) forwards the input's.
func (b Builder[T]) Headers(headers ...Header) Builder[T] {
	b.headers = slices.Concat(b.headers, headers)
	return b
}

// Emit gives the record its value and emits it.
func (b Builder[T]) Emit(value T) { b.out.emit(b.flags, b.time, b.key, &value, b.headers) }
