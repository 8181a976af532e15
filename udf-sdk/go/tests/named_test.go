//go:build !wasip1

package tests

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"wasmill"
	"wasmill/internal/abi"
	"wasmill/internal/guest"
	"wasmill/internal/store"
)

func TestAValueStateHoldsACopy(t *testing.T) {
	var state wasmill.ValueState[[]int]
	items := []int{1}
	state.Set(items)
	items[0] = 2
	got, found := state.Get()
	expect(t, []any{got, found}, []any{[]int{1}, true})
	state.Clear()
	_, found = state.Get()
	expect(t, found, false)
}

func TestAListState(t *testing.T) {
	var list wasmill.ListState[string]
	list.Append("a", "", "c", "d")
	expect(t, list.Range(1, 3), []string{"", "c"})
	expect(t, list.Range(-5, math.MaxInt), []string{"a", "", "c", "d"})
	expect(t, list.Range(3, 1), nil)
	list.Trim(list.Len()-9, 3)
	list.Trim(1, 9)
	expect(t, maps.Collect(list.All()), map[int]string{0: "", 1: "c"})
	list.Trim(1, 0)
	expect(t, list.Len(), 0)
}

func TestALongListIsReadInPages(t *testing.T) {
	var list wasmill.ListState[int]
	var want []int
	for n := range 10_000 {
		list.Append(n)
		want = append(want, n)
	}
	expect(t, slices.Collect(list.Values()), want)
	expect(t, list.Range(1, 9999), want[1:9999])
	for n := range list.Values() {
		expect(t, n, 0)
		list.Clear()
	}
}

func TestAMapState(t *testing.T) {
	var ranks wasmill.MapState[int64, string]
	for _, n := range []int64{256, -1, 2, 2} {
		ranks.Put(n, fmt.Sprint(n))
	}
	expect(t, slices.Collect(ranks.Keys()), []int64{-1, 2, 256})
	from := ranks.From(2)
	for range 2 {
		expect(t, maps.Collect(from), map[int64]string{2: "2", 256: "256"})
	}
	expect(t, []bool{ranks.Contains(2), ranks.Remove(2), ranks.Remove(2), ranks.Contains(2)}, []bool{true, true, false, false})
	expect(t, ranks.Len(), 2)

	var blobs wasmill.MapState[[]byte, []byte]
	blobs.Put([]byte{255}, []byte{1})
	blobs.Put(nil, nil)
	expect(t, slices.Collect(blobs.Keys()), [][]byte{{}, {255}})
	_, found := blobs.Get(nil)
	expect(t, found, true)
}

func TestALoopSeesItsChangesToTheMap(t *testing.T) {
	var state wasmill.MapState[int, int]
	for n := range 100 {
		state.Put(n, 0)
	}
	var keys, sum int
	for key, value := range state.All() {
		keys, sum = keys+1, sum+value
		state.Remove(key)
		state.Remove(key + 1)
		if state.Contains(key + 2) {
			state.Put(key+2, 1)
		}
	}
	expect(t, []int{keys, sum, state.Len()}, []int{50, 49, 0})
}

// serveStates answers requests from memory, and returns the list of them.
func serveStates(t *testing.T) *[]string {
	var requests []string
	var states [256]store.Memory
	guest.AskState = func(request, _ []byte) []byte {
		requests = append(requests, string(request))
		return states[request[1]].Answer(request)
	}
	t.Cleanup(func() { guest.AskState = nil })
	return &requests
}

func TestRequestLayout(t *testing.T) {
	requests := serveStates(t)
	var list wasmill.ListState[string]
	var index wasmill.MapState[string, string]
	f := open(t, func(name string) {
		wasmill.Process(name, func(_ *wasmill.Context, value string, _ *wasmill.State[int], _ *wasmill.Collector[int]) error {
			list.Append(value)
			list.Trim(1, 2)
			list.Range(3, 5)
			index.Put("k", value)
			for range index.From("j") {
			}
			return nil
		}, wasmill.Named("list", &list), wasmill.Named("index", &index))
	})
	expect(t, f.call(abi.Apply, allowUnsaved, noState, record("v")), nil)
	expect(t, *requests, []string{
		"\x05\x00\x02\x00v",
		"\x07\x00\x02\x00" + number(1) + number(2),
		"\x06\x00\x02\x00" + number(3) + "\x02\x00\x00\x00",
		"\x01\x01\x02\x00\x01\x00\x00\x00kv",
		"\x08\x01\x02\x00\x10\x00\x00\x00\x01j",
		"\x08\x01\x02\x00\x40\x00\x00\x00\x02k",
	})
}

func TestAValueThatCannotBeStoredFailsItsRecord(t *testing.T) {
	requests := serveStates(t)
	var text wasmill.ValueState[string]
	f := open(t, func(name string) {
		wasmill.Process(name, func(_ *wasmill.Context, value []byte, _ *wasmill.State[int], _ *wasmill.Collector[int]) error {
			text.Set(string(value))
			return nil
		}, wasmill.Named("text", &text))
	})
	reply := f.call(abi.Apply, noState, record("\xff"), record("a"))
	expect(t, outline(reply), "1:error")
	expect(t, strings.Contains(reply[0].Value, "not UTF-8"), true)
	expect(t, len(*requests), 1)
}

func runsNoInputTwice[T ~float64](t *testing.T) {
	requests := serveStates(t)
	var log wasmill.ListState[int64]
	add := func(sum *[1][]T, _ *wasmill.Context, n int64) error {
		log.Append(n)
		if sum[0] == nil {
			sum[0] = []T{0}
		}
		if sum[0][0] += T(n); n < 0 {
			return errAsked
		}
		return nil
	}
	f := open(t, func(name string) {
		wasmill.Aggregate(name, add, func(*[1][]T, *wasmill.Context, *wasmill.Collector[int]) error { return nil },
			wasmill.Named("log", &log))
	})
	reply := f.call(abi.Apply, noState, record(number(-1)), record(number(1)), record(number(2)), record(number(-9)), record(number(4)))
	expect(t, reply[len(reply)-2:], []frame{failure(4, "asked"), {Tag: abi.State, Input: 5, Value: "[[7]]"}})
	var inputs []uint16
	for _, request := range *requests {
		inputs = append(inputs, binary.LittleEndian.Uint16([]byte(request[2:])))
	}
	expect(t, inputs, []uint16{1, 2, 3, 4, 5})
}

func TestAFoldWithNamedStatesRunsNoInputTwice(t *testing.T) {
	t.Run("with a copy", runsNoInputTwice[float64])
	t.Run("with its own JSON", runsNoInputTwice[ownJSON])
}

func TestMergeReadsTheOthersStatesEvenIntoANewAccumulator(t *testing.T) {
	var items wasmill.ListState[string]
	merge := func(list *[]int64, other []int64) error {
		items.Append(slices.Collect(items.Merged().Values())...)
		return join(list, other)
	}
	// As a user's unit test does it.
	items.Merged().Append("a", "b")
	expect(t, merge(new([]int64), nil), nil)
	expect(t, items.Range(0, 9), []string{"a", "b"})

	requests := serveStates(t)
	f := open(t, func(name string) {
		wasmill.Aggregate(name, gather, length, wasmill.Merge(merge), wasmill.Named("items", &items))
	})
	expect(t, f.call(abi.Apply, noState, frame{Tag: abi.Merge, Value: "[7]"}), []frame{{Tag: abi.State, Input: 1, Value: "[7]"}})
	expect(t, *requests, []string{"\x06\x80\x01\x00" + number(0) + "\x10\x00\x00\x00"})
}

func TestOnlyStatesWithAHookAreConverted(t *testing.T) {
	f := open(t, func(name string) {
		wasmill.Process(name, tally, wasmill.StateVersion(3),
			wasmill.MigrateNamed("a", 1, quote), wasmill.MigrateNamed("b", 2, quote), wasmill.MigrateNamed("a", 2, quote),
			wasmill.Named("a", new(wasmill.ListState[string])),
			wasmill.Named("b", new(wasmill.MapState[int, string])),
			wasmill.Named("c", new(wasmill.ValueState[float64])))
	})
	var manifest struct{ Functions []map[string]json.RawMessage }
	expect(t, json.Unmarshal(guest.Manifest(), &manifest), nil)
	expect(t, string(manifest.Functions[f]["migrates_from"]), "[1,2]")
	expect(t, string(manifest.Functions[f]["states"]), `[{"name":"a","kind":"list","type":"text","migrates":true},`+
		`{"name":"b","kind":"map","key":"i64","type":"text","migrates":true},{"name":"c","kind":"value","type":"f64"}]`)

	old := func(name string) frame {
		return frame{Tag: abi.State, Value: "x", Attrs: "\x07\x01\x00\x00\x00" + name}
	}
	reply := f.call(abi.Migrate, frame{Tag: abi.StateVersion, Value: number(1)},
		old("a"), old("b"), frame{Tag: abi.State, Value: `{"n": 1}`}, frame{Tag: abi.State, Value: "[]"})
	expect(t, reply[:3], []frame{
		{Tag: abi.State, Input: 1, Value: `"x"`}, {Tag: abi.State, Input: 2, Value: "x"}, {Tag: abi.State, Input: 3, Value: `{"n": 1}`},
	})
	expect(t, outline(reply[3:]), "4:error")
}
