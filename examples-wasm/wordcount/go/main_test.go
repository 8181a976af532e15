package main

import (
	"reflect"
	"testing"

	"wasmill"
)

func TestSplit(t *testing.T) {
	var out wasmill.Collector[int64]
	words := splitter{Lowercase: true}
	if err := words.split(&wasmill.Context{}, " To\tbe ", &out); err != nil {
		t.Fatal(err)
	}
	want := []wasmill.Record[int64]{{Key: "to", Value: 1}, {Key: "be", Value: 1}}
	if got := out.Records(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAdd(t *testing.T) {
	if total, err := add(2, 3); total != 5 || err != nil {
		t.Errorf("got %d and %v, want 5", total, err)
	}
}
