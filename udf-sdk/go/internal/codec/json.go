package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"wasmill/internal/guest"
)

func decodeJSON[T any](data []byte, shape Shape) (value T, err error) {
	// A type's own UnmarshalJSON may panic while no record is in hand.
	defer guest.Catch(&err)
	// encoding/json would take null as the zero value of any type.
	if !shape.takesNull && string(bytes.TrimSpace(data)) == "null" {
		return value, fmt.Errorf("the JSON is null, which is no %s", reflect.TypeFor[T]())
	}
	if shape.hasAny && json.Valid(data) {
		err = newDecoder(data).Decode(&value)
	} else {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// newDecoder keeps the digits of a number that is read into an `any`; a float64 would round them.
func newDecoder(data []byte) *json.Decoder {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder
}

// encodeJSON takes a copy, so that only values that travel as JSON move to the heap.
func encodeJSON[T any](value T) (data string, err error) {
	defer guest.Catch(&err)
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&value); err != nil {
		return "", fmt.Errorf("the value cannot be written as JSON: %w", err)
	}
	return View(bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))), nil
}

// DecodeConfig reads a step's config into target, and refuses keys that it has no field for.
func DecodeConfig(data []byte, target any) error {
	decoder := newDecoder(data)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fmt.Errorf("config: `%s`: expected %s, found %s", wrong.Field, wrong.Type, wrong.Value)
	}
	if err != nil {
		return fmt.Errorf("config: %w", err)
	}
	return nil
}
