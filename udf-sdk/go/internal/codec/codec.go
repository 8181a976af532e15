// Package codec turns Go values into record values, and back.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"
	"unsafe"
)

type form uint8

const (
	asJSON form = iota
	asNumber
	asText
	asBytes
)

var (
	errNull    = errors.New("the value is null; take a pointer to accept that")
	errNotUTF8 = errors.New("the text is not UTF-8; use []byte for other data")
)

// Codec reads and writes a T. Its casts are sound because For chooses the form from T itself; they
// spare every value a trip through an interface, and so through the heap.
type Codec[T any] struct {
	// Type is the value type in the manifest.
	Type string
	// IsNumber says that a T is the 8 bytes that Bits gives.
	IsNumber bool
	// Nullable says that T is a pointer, with nil for null.
	Nullable bool
	Shape

	form form
}

// For returns the codec of T.
func For[T any]() Codec[T] {
	t := reflect.TypeFor[T]()
	c := Codec[T]{Type: "json", Nullable: t.Kind() == reflect.Pointer, Shape: shapeOf(t)}
	if c.Nullable {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[string]():
		c.Type, c.form = "text", asText
	case t == reflect.TypeFor[[]byte]():
		c.Type, c.form = "bytes", asBytes
	case t == reflect.TypeFor[float64]():
		c.Type, c.form = "f64", asNumber
	case t == reflect.TypeFor[int64](), t == reflect.TypeFor[int]() && t.Size() == 8:
		c.Type, c.form = "i64", asNumber
	}
	c.IsNumber = c.form == asNumber && !c.Nullable
	return c
}

// Bits is the encoding of a value whose codec has IsNumber.
func Bits[T any](value *T) uint64 { return *(*uint64)(unsafe.Pointer(value)) }

// Decode reads data, which is nil for null. The value shares no memory with it.
func (c *Codec[T]) Decode(data []byte) (value T, err error) {
	target := unsafe.Pointer(&value)
	switch {
	case c.IsNumber && len(data) == 8:
		*(*uint64)(target) = binary.LittleEndian.Uint64(data)
	case data == nil:
		if !c.Nullable {
			err = errNull
		}
	case c.form == asText:
		store(target, KeepText(data), c.Nullable)
	case c.form == asBytes:
		store(target, Keep(data), c.Nullable)
	case c.form == asJSON:
		return decodeJSON[T](data, c.Shape)
	case len(data) == 8:
		store(target, binary.LittleEndian.Uint64(data), c.Nullable)
	default:
		err = fmt.Errorf("an %s has 8 bytes, but the value has %d", c.Type, len(data))
	}
	return value, err
}

func store[V any](target unsafe.Pointer, value V, boxed bool) {
	if boxed {
		*(**V)(target) = new(value)
	} else {
		*(*V)(target) = value
	}
}

// Encode returns the value's bytes. Use them before the value changes.
func (c *Codec[T]) Encode(value *T) (data string, null bool, err error) {
	source := unsafe.Pointer(value)
	if c.Nullable {
		if source = *(*unsafe.Pointer)(source); source == nil {
			return "", true, nil
		}
	}
	switch c.form {
	case asNumber:
		// Wasm is little-endian, as the ABI is.
		data = unsafe.String((*byte)(source), 8)
	case asBytes:
		return View(*(*[]byte)(source)), false, nil
	case asText:
		data = *(*string)(source)
	case asJSON:
		data, err = encodeJSON(*value)
	}
	if c.form != asNumber && !utf8.ValidString(data) {
		err = errNotUTF8
	}
	return data, false, err
}

// Clone returns value as the host would give it back.
func (c *Codec[T]) Clone(value T) (T, error) {
	if c.IsNumber {
		return value, nil
	}
	data, null, err := c.Encode(&value)
	if null || err != nil {
		return value, err
	}
	return c.Decode(append([]byte{}, data...))
}
