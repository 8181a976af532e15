// Package tests plays the host against the SDK, natively.
package tests

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"wasmill/internal/abi"
	"wasmill/internal/guest"
)

type frame struct {
	Tag               abi.Tag
	Flags             abi.Flags
	Input             int
	Time              int64
	Key, Value, Attrs string
}

func record(value string) frame { return frame{Value: value} }

func number(n int64) string { return string(binary.LittleEndian.AppendUint64(nil, uint64(n))) }

var noState = frame{Tag: abi.State, Flags: abi.HasKey | abi.Null, Key: "k"}

func encode(frames []frame) []byte {
	w := abi.Writer{Limit: math.MaxInt32}
	for _, f := range frames {
		w.Input = uint32(f.Input)
		w.Put(f.Tag, f.Flags, f.Time, f.Key, f.Value, f.Attrs)
	}
	return w.Bytes()
}

func decode(data []byte) (frames []frame) {
	for in, at := abi.NewReader(data), 0; in.Next(); {
		f := frame{in.Tag, in.Flags, int(binary.LittleEndian.Uint16(data[at+2:])), in.Time(),
			string(in.Key()), string(in.Value()), string(in.Attrs())}
		frames, at = append(frames, f), at+len(encode([]frame{f}))
	}
	return frames
}

// instance is a function's number in the manifest.
type instance int

var registered atomic.Int32

// newName lets a test run more than once in a process.
func newName() string { return fmt.Sprint("f", registered.Add(1)) }

func load(t *testing.T, register func(name string)) instance {
	t.Helper()
	name := newName()
	register(name)
	var manifest struct{ Functions []guest.Function }
	if err := json.Unmarshal(guest.Manifest(), &manifest); err != nil {
		t.Fatal(err)
	}
	return instance(slices.IndexFunc(manifest.Functions, func(f guest.Function) bool { return f.Name == name }))
}

func open(t *testing.T, register func(name string)) instance {
	t.Helper()
	f := load(t, register)
	expect(t, f.call(abi.Open, frame{Tag: abi.ReplyLimit, Value: number(1 << 20)}), nil)
	return f
}

// call wipes the input afterwards, as the host's next call would.
func (f instance) call(op abi.Op, frames ...frame) []frame {
	input := encode(frames)
	defer clear(input)
	return decode(guest.Call(int(f), op, input))
}

func failure(input int, reason string) frame {
	return frame{Tag: abi.Error, Input: input, Value: reason}
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}

func trapOf(body func()) (trap guest.Trap) {
	defer func() { trap, _ = recover().(guest.Trap) }()
	body()
	return ""
}
