package tests

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"wasmill"
	"wasmill/internal/abi"
)

// gather changes the list before it fails.
func gather(list *[]int64, _ *wasmill.Context, n int64) error {
	*list = append(*list, n)
	switch n % 5 {
	case 0:
		return errAsked
	case 1:
		panic("asked")
	}
	return nil
}

func length(list *[]int64, _ *wasmill.Context, out *wasmill.Collector[int]) error {
	out.Emit(len(*list))
	return nil
}

func join(list *[]int64, other []int64) error {
	*list = append(*list, other...)
	return nil
}

func TestAFoldForgetsFailedRecords(t *testing.T) {
	f := open(t, func(name string) { wasmill.Aggregate(name, gather, length, wasmill.Merge(join)) })
	holds(t, func(runs [][]uint8, scan bool) bool {
		var input []frame
		// What each input may be answered with, and the inputs that must be answered.
		want, owed := map[int]string{}, map[int]bool{}
		for _, run := range runs[:min(len(runs), 4)] {
			input = append(input, noState)
			list, last := []int{}, -1
			for _, n := range run {
				at := len(input)
				input = append(input, record(number(int64(n))))
				if n%5 == 2 {
					input[at] = frame{Tag: abi.Merge, Value: fmt.Sprint([]uint8{n})}
				}
				want[at], owed[at] = "error", true
				if n%5 > 1 {
					list = append(list, int(n))
					state, _ := json.Marshal(list)
					owed[last] = scan && last >= 0
					want[at], last = string(state), at
				}
			}
		}
		previous := -1
		for _, answer := range f.call(map[bool]abi.Op{false: abi.Apply, true: abi.Scan}[scan], input...) {
			if answer.Tag == abi.Error {
				answer.Value = "error"
			}
			if answer.Input <= previous || answer.Value != want[answer.Input] {
				return false
			}
			previous, owed[answer.Input] = answer.Input, false
		}
		return !slices.Contains(slices.Collect(maps.Values(owed)), true)
	})
}

func TestAnAggregateMergesAndGivesResults(t *testing.T) {
	f := open(t, func(name string) { wasmill.Aggregate(name, gather, length, wasmill.Merge(join)) })
	reply := f.call(abi.Apply, noState, frame{Tag: abi.Merge, Value: "[7]"}, frame{Tag: abi.Merge, Value: "[8]"},
		frame{Tag: abi.State, Value: "{}"}, record(number(2)))
	expect(t, reply[0], frame{Tag: abi.State, Input: 2, Value: "[7,8]"})
	expect(t, strings.HasPrefix(reply[1].Value, "the key's state does not have the function's type"), true)
	expect(t, f.call(abi.Result, record("[7,8]")), []frame{{Value: number(2)}})
}

func TestAnAccumulatorThatCannotBeStoredTraps(t *testing.T) {
	f := open(t, func(name string) {
		wasmill.Reduce(name, func(_, _ []float64) ([]float64, error) { return []float64{math.NaN()}, nil })
	})
	trap := trapOf(func() { f.call(abi.Apply, noState, record("[]"), record("[]")) })
	expect(t, strings.HasPrefix(string(trap), "the accumulator cannot be stored"), true)
}

type counts = map[string]int

func tally(_ *wasmill.Context, order string, state *wasmill.State[counts], out *wasmill.Collector[int]) error {
	seen, found := state.Get()
	if !found {
		seen = counts{}
	}
	seen["n"]++
	out.Emit(seen["n"])
	switch order {
	case "set":
		state.Set(seen)
	case "clear":
		state.Clear()
	case "timer":
		state.SetTimer(wasmill.Timer{Time: 5, Tag: "t"})
	case "error":
		state.Set(seen)
		state.SetTimer(wasmill.Timer{Time: 5})
		return errAsked
	}
	return nil
}

func ring(ctx *wasmill.Context, timer wasmill.Timer, _ *wasmill.State[counts], out *wasmill.Collector[int]) error {
	out.EmitKeyed(ctx.Key+timer.Tag+timer.Clock.String(), int(timer.Time))
	return nil
}

func openTally(t *testing.T) instance {
	return open(t, func(name string) {
		wasmill.Process(name, tally, wasmill.OnTimer(ring), wasmill.StateVersion(2),
			wasmill.Migrate(1, func(old string) (counts, error) {
				n, err := strconv.Atoi(old)
				return counts{"n": n}, err
			}))
	})
}

func TestOnlyASuccessfulSetChangesTheState(t *testing.T) {
	reply := openTally(t).call(abi.Apply, noState, record("set"), record("error"), record("peek"), record("clear"))
	expect(t, reply, []frame{
		{Input: 1, Value: number(1)}, {Tag: abi.State, Input: 1, Value: `{"n":1}`},
		failure(2, "asked"),
		{Input: 3, Value: number(2)},
		{Input: 4, Value: number(2)}, {Tag: abi.State, Flags: abi.Null, Input: 4},
	})
}

func TestADueTimerDefersTheRestOfItsRun(t *testing.T) {
	reply := openTally(t).call(abi.Apply,
		noState, frame{Tag: abi.Watermark, Flags: abi.HasTime, Time: 5}, record("timer"), record("a"), record("b"),
		noState, frame{Tag: abi.Timer, Flags: abi.HasTime, Time: 9, Value: "\x01-"})
	expect(t, reply, []frame{
		{Input: 2, Value: number(1)}, {Tag: abi.Timer, Flags: abi.HasTime, Input: 2, Time: 5, Value: "\x00t"},
		{Tag: abi.Defer, Input: 3},
		{Flags: abi.HasKey, Input: 6, Key: "k-processing", Value: number(9)},
	})
}

func TestMigration(t *testing.T) {
	reply := openTally(t).call(abi.Migrate, frame{Tag: abi.StateVersion, Value: number(1)},
		frame{Tag: abi.State, Value: "4"}, frame{Tag: abi.State, Value: "x"})
	expect(t, reply, []frame{
		{Tag: abi.State, Input: 1, Value: `{"n":4}`},
		failure(2, `strconv.Atoi: parsing "x": invalid syntax`),
	})
}

func TestAStateListsItsTimersForUnitTests(t *testing.T) {
	var state wasmill.State[int]
	for _, time := range []int64{1, 2, 2} {
		state.SetTimer(wasmill.Timer{Time: time})
	}
	state.CancelTimer(wasmill.Timer{Time: 1})
	expect(t, state.Timers(), []wasmill.Timer{{Time: 2}})
}

func last[T any](_, next T) (T, error) { return next, nil }

func quote(old string) (string, error) { return strconv.Quote(old), nil }

func TestMistakesStopTheModuleFromLoading(t *testing.T) {
	type private struct{ sum int }
	toText := wasmill.Migrate(1, func(n int) (string, error) { return strconv.Itoa(n), nil })
	list := new(wasmill.ListState[int])
	aggregateWith := func(options ...wasmill.Option) func(string) {
		return func(name string) { wasmill.Aggregate(name, gather, length, options...) }
	}
	for reason, register := range map[string]func(string){
		"would drop tests.private.sum": func(name string) { wasmill.Reduce(name, last[[]private]) },
		"cannot be a *int":             func(name string) { wasmill.Reduce(name, last[*int]) },
		"must return a int":            func(name string) { wasmill.Reduce(name, last[int], toText) },
		"a reduce takes no OnTimer":    func(name string) { wasmill.Reduce(name, last[int], wasmill.OnTimer(ring)) },
		"Merge needs a func(*[]int64": func(name string) {
			wasmill.Aggregate(name, gather, length, wasmill.Merge(func(*int, int) error { return nil }))
		},
		"a reduce takes no Named":              func(name string) { wasmill.Reduce(name, last[int], wasmill.Named("a", list)) },
		"two states are named `a`":             aggregateWith(wasmill.Named("a", list), wasmill.Named("a", new(wasmill.ValueState[int]))),
		"`b` already has another name":         aggregateWith(wasmill.Named("a", list), wasmill.Named("b", list)),
		"cannot be a *string":                  aggregateWith(wasmill.Named("a", new(wasmill.ListState[*string]))),
		"would drop tests.private":             aggregateWith(wasmill.Named("a", new(wasmill.MapState[int, private]))),
		"`a` from version 1 must return a int": aggregateWith(wasmill.MigrateNamed("a", 1, quote), wasmill.Named("a", list)),
		"`b` from version 1 has no such state": aggregateWith(wasmill.MigrateNamed("b", 1, quote), wasmill.Named("a", list)),
		"needs the name of a state":            aggregateWith(wasmill.MigrateNamed("", 1, quote)),
		"two functions are named": func(name string) {
			wasmill.Reduce(name, last[int])
			wasmill.Reduce(name, last[int])
		},
	} {
		if trap := trapOf(func() { register(newName()) }); !strings.Contains(string(trap), reason) {
			t.Errorf("got %q, want %q", trap, reason)
		}
	}
}
