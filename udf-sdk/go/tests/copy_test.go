package tests

import (
	"encoding/json"
	"math/big"
	"reflect"
	"testing"
	"time"

	"wasmill/internal/codec"
)

// copiesAsJSONDoes checks Copy, and Overwrite on a target that holds an earlier value.
func copiesAsJSONDoes[T any](t *testing.T, earlier, value T) {
	t.Helper()
	values, copier := codec.For[T](), codec.CopierFor[T]()
	want, err := values.Clone(value)
	if err != nil {
		t.Fatal(err)
	}
	var fresh, reused T
	copier.Copy(&fresh, &value)
	copier.Overwrite(&reused, &earlier)
	copier.Overwrite(&reused, &value)
	wipe(reflect.ValueOf(&value).Elem())
	expect(t, fresh, want)
	expect(t, reused, want)
}

// wipe zeroes all that value reaches, which shows in a copy that shares any of it.
func wipe(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		wipe(value.Elem())
	case reflect.Slice, reflect.Array:
		for _, item := range value.Seq2() {
			wipe(item)
		}
	case reflect.Map:
		for _, entry := range value.Seq2() {
			wipe(entry)
		}
		value.Clear()
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() {
				wipe(member)
			}
		}
	}
	if value.CanSet() {
		value.SetZero()
	}
}

type Embedded struct{ Bytes []byte }

type mixed struct {
	Embedded
	Numbers []int64
	Rows    [2][]string
	Pointer *struct{ Flags []bool }
	Common  map[string]int64
	Nested  map[uint8][]float64
	Omitted []int `json:",omitempty"`
	Skipped int   `json:"-"`
}

func TestACopyIsWhatJSONGivesBack(t *testing.T) {
	holds(t, func(earlier, value mixed) bool {
		copiesAsJSONDoes(t, earlier, value)
		return !t.Failed()
	})
	copiesAsJSONDoes(t, mixed{Numbers: []int64{1}}, mixed{Omitted: []int{}, Common: map[string]int64{}})
	copiesAsJSONDoes(t, []int{1}, []int{})
	copiesAsJSONDoes(t, []byte("a"), nil)
	copiesAsJSONDoes(t, nil, map[string]any{"n": 1, "list": []any{[]int{2}, "a", []any(nil), map[string]any{"b": true}}})

	type tree struct{ Children []*tree }
	copiesAsJSONDoes(t, tree{}, tree{[]*tree{{[]*tree{{}, nil}}}})

	moment := time.UnixMilli(1)
	copiesAsJSONDoes(t, nil, []time.Time{{}, moment.In(time.FixedZone("GMT", 0)), moment.In(time.FixedZone("odd", 4980))})
}

func TestOnlyJSONCopiesWhatItMayChange(t *testing.T) {
	type shadowing struct {
		Embedded
		Bytes int
	}
	expect(t, codec.CopierFor[[]*big.Int](), nil)
	expect(t, codec.CopierFor[[]json.RawMessage](), nil)
	expect(t, codec.CopierFor[map[time.Time]int](), nil)
	expect(t, codec.CopierFor[[]error](), nil)
	expect(t, codec.CopierFor[[]*[]int](), nil)
	expect(t, codec.CopierFor[shadowing](), nil)
	expect(t, codec.CopierFor[struct{ *Embedded }](), nil)
}
