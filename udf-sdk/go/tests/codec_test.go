package tests

import (
	"encoding/json"
	"math"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
)

func holds(t *testing.T, property any) {
	t.Helper()
	if err := quick.Check(property, &quick.Config{MaxCount: 200, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestFrameLayout(t *testing.T) {
	f := frame{Tag: 3, Flags: abi.HasKey | abi.HasTime, Input: 0x102, Time: -2, Key: "k", Value: "va", Attrs: "A"}
	expect(t, string(encode([]frame{f})),
		"\x03\x0d\x02\x01\x01\x00\x00\x00\x02\x00\x00\x00\xfe\xff\xff\xff\xff\xff\xff\xffkva\x01\x00\x00\x00A")
}

func TestFramesReadBack(t *testing.T) {
	holds(t, func(frames []frame) bool {
		for i := range frames {
			f := &frames[i]
			f.Input, f.Flags = f.Input&0xffff, f.Flags&abi.HasTime|abi.HasKey
			if f.Flags&abi.HasTime == 0 {
				f.Time = 0
			}
			if f.Attrs != "" {
				f.Flags |= abi.HasAttrs
			}
		}
		return len(frames) == 0 || reflect.DeepEqual(decode(encode(frames)), frames)
	})
}

func TestPutNumberAgreesWithPut(t *testing.T) {
	holds(t, func(key string, n int64) bool {
		w := abi.Writer{Limit: math.MaxInt32}
		w.PutNumber(abi.State, abi.HasKey, key, uint64(n))
		return string(w.Bytes()) == string(encode([]frame{{Tag: abi.State, Flags: abi.HasKey, Key: key, Value: number(n)}}))
	})
}

func readsBack[T any](t *testing.T, valueType string) {
	t.Helper()
	values := codec.For[T]()
	expect(t, values.Type, valueType)
	holds(t, func(value T) bool {
		again, err := values.Clone(value)
		return err == nil && reflect.DeepEqual(again, value)
	})
}

func TestValuesReadBack(t *testing.T) {
	readsBack[string](t, "text")
	readsBack[*string](t, "text")
	readsBack[[]byte](t, "bytes")
	readsBack[*[]byte](t, "bytes")
	readsBack[int](t, "i64")
	readsBack[int64](t, "i64")
	readsBack[*int64](t, "i64")
	readsBack[float64](t, "f64")
	readsBack[*float64](t, "f64")
	readsBack[bool](t, "json")
	readsBack[*struct{ Counts map[string]int64 }](t, "json")
}

func TestJSONKeepsDigitsAndText(t *testing.T) {
	const text = `{"n":9223372036854775807,"s":"<é&>"}`
	values := codec.For[any]()
	value, _ := values.Decode([]byte(text))
	again, _, _ := values.Encode(&value)
	expect(t, again, text)
}

func refusesToRead[T any](t *testing.T, data []byte, reason string) {
	t.Helper()
	values := codec.For[T]()
	if _, err := values.Decode(data); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("%q as a %s: got %v, want %q", data, reflect.TypeFor[T](), err, reason)
	}
}

type explosive struct{}

func (*explosive) UnmarshalJSON([]byte) error { panic("boom") }

func TestBadValuesAreRefused(t *testing.T) {
	refusesToRead[string](t, nil, "null")
	refusesToRead[int64](t, []byte("abc"), "has 8 bytes")
	refusesToRead[struct{}](t, []byte(" null "), "null")
	refusesToRead[any](t, []byte("1 2"), "after top-level value")
	refusesToRead[explosive](t, []byte("1"), "panic: boom")

	raw := codec.For[json.RawMessage]()
	if _, err := raw.Clone(json.RawMessage("\"\xff\"")); err == nil {
		t.Error("JSON that is not UTF-8 was written")
	}
}
