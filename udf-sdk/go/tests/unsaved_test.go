package tests

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"wasmill"
	"wasmill/internal/abi"
)

var (
	allowUnsaved = frame{Tag: abi.Clock, Flags: abi.HasTime, Value: "\x01"}
	largeState   = frame{Tag: abi.State, Flags: abi.HasKey, Key: "k", Value: "[0" + strings.Repeat(",0", 150) + "]"}
)

// bump counts in place in the first item and emits that count, before it looks at the order.
func bump[T ~float64](_ *wasmill.Context, order string, state *wasmill.State[[]T], out *wasmill.Collector[int]) error {
	items, found := state.Get()
	if !found {
		items = make([]T, 151)
	}
	items[0]++
	out.Emit(int(items[0]))
	if order != "peek" {
		state.Set(items)
	}
	switch order {
	case "error":
		return errAsked
	case "panic":
		panic("asked")
	case "clear":
		state.Clear()
	case "nan":
		items[1] = T(math.NaN())
	case "timer":
		state.SetTimer(wasmill.Timer{Time: 5})
	}
	return nil
}

func openBump[T ~float64](t *testing.T) instance {
	onTimer := func(ctx *wasmill.Context, _ wasmill.Timer, state *wasmill.State[[]T], out *wasmill.Collector[int]) error {
		return bump(ctx, "set", state, out)
	}
	return open(t, func(name string) { wasmill.Process(name, bump[T], wasmill.OnTimer(onTimer)) })
}

// outline lists what a reply says of the state, each behind its input's index.
func outline(reply []frame) string {
	names := map[abi.Tag]string{abi.State: "state", abi.Unsaved: "unsaved", abi.Error: "error", abi.Defer: "defer"}
	var words []string
	for _, answer := range reply {
		if name, found := names[answer.Tag]; found {
			words = append(words, fmt.Sprint(answer.Input, ":", name))
		}
	}
	return strings.Join(words, " ")
}

func TestWhereAStateIsLeftUnsaved(t *testing.T) {
	f, set, peek := openBump[float64](t), record("set"), record("peek")
	timer := frame{Tag: abi.Timer, Flags: abi.HasTime, Value: "\x00"}
	watermark := frame{Tag: abi.Watermark, Flags: abi.HasTime, Time: 5}
	for name, test := range map[string]struct {
		events []frame
		want   string
	}{
		"records":             {[]frame{set, watermark, set, set}, "2:unsaved 4:unsaved 5:state"},
		"another run":         {[]frame{set, largeState, set}, "2:state 4:state"},
		"a small state":       {[]frame{{Tag: abi.State, Value: "[0]"}, set, set}, "3:state 4:state"},
		"a new state":         {[]frame{noState, set, set, set}, "3:state 4:unsaved 5:state"},
		"a due timer":         {[]frame{set, timer, set}, "2:state 3:state 4:state"},
		"a deferral":          {[]frame{set, record("timer"), watermark, set}, "2:unsaved 3:state 5:defer"},
		"reads":               {[]frame{peek, set, peek, peek}, "3:unsaved 4:unsaved 5:state"},
		"a failure":           {[]frame{set, record("error"), set}, "2:state 3:error 4:state"},
		"a bad last encoding": {[]frame{record("nan"), set}, "2:unsaved 3:error"},
		"a bad encoding":      {[]frame{record("nan"), record("error"), set, largeState, set}, "2:unsaved 3:error 6:state"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, outline(f.call(abi.Apply, append([]frame{allowUnsaved, largeState}, test.events...)...)), test.want)
		})
	}
	expect(t, outline(f.call(abi.Apply, frame{Tag: abi.Clock}, largeState, set, set)), "2:state 3:state")
}

type ownJSON float64

func (n ownJSON) MarshalJSON() ([]byte, error) { return json.Marshal(float64(n)) }

func TestARunEndsAsItsRecordsDoOneToACall(t *testing.T) {
	orders := []string{"set", "set", "set", "set", "peek", "error", "panic", "clear"}
	for _, f := range []instance{openBump[float64](t), openBump[ownJSON](t)} {
		holds(t, func(choices []uint8) bool {
			input := []frame{allowUnsaved, largeState}
			for _, choice := range choices {
				input = append(input, record(orders[int(choice)%len(orders)]))
			}
			reply := f.call(abi.Apply, input...)
			together, alone, isOwed := largeState, largeState, false
			for index := 2; index < len(input); index++ {
				answers := slices.DeleteFunc(slices.Clone(reply), func(answer frame) bool { return answer.Input != index })
				got, mark := takeState(answers, &together)
				want, _ := takeState(f.call(abi.Apply, alone, input[index]), &alone)
				if isOwed && mark == abi.Record {
					return false
				}
				isOwed = mark == abi.Unsaved
				if !slices.Equal(got, want) || !isOwed && together.Value != alone.Value {
					return false
				}
			}
			return !isOwed
		})
	}
}

// takeState puts an input's STATE in state. It returns the values of the other answers, and the tag
// of any that stood for the state.
func takeState(answers []frame, state *frame) (values []string, mark abi.Tag) {
	for _, answer := range answers {
		switch answer.Tag {
		case abi.State:
			*state, mark = answer, answer.Tag
		case abi.Unsaved:
			mark = answer.Tag
		default:
			values = append(values, answer.Value)
		}
	}
	return values, mark
}

func TestAStateSharesNothingWithTheFunctionsVariables(t *testing.T) {
	scratch := make([]int64, 200)
	f := open(t, func(name string) {
		wasmill.Process(name, func(_ *wasmill.Context, n int64, state *wasmill.State[[]int64], out *wasmill.Collector[int64]) error {
			scratch[0] = n
			previous, _ := state.Get()
			out.Emit(previous[0])
			state.Set(scratch)
			return nil
		})
	})
	reply := f.call(abi.Apply, allowUnsaved, largeState, record(number(7)), record(number(8)))
	expect(t, reply[2], frame{Input: 3, Value: number(7)})
}

// Decoding or encoding allocates for each item here, and copying does not.
func TestARunDecodesAndEncodesOnce(t *testing.T) {
	const items, records = 1000, 100
	type names = map[string]string
	state := make(names)
	for i := range items {
		state[fmt.Sprint("name", i)] = "value"
	}
	encoded, _ := json.Marshal(state)
	input := append([]frame{allowUnsaved, {Tag: abi.State, Value: string(encoded)}}, slices.Repeat([]frame{record("a")}, records)...)
	add := func(seen *names, _ *wasmill.Context, name string) error {
		(*seen)[name] = name
		return nil
	}
	for kind, register := range map[string]func(string){
		"process": func(name string) {
			wasmill.Process(name, func(ctx *wasmill.Context, name string, state *wasmill.State[names], _ *wasmill.Collector[int]) error {
				seen, _ := state.Get()
				state.Set(seen)
				return add(&seen, ctx, name)
			})
		},
		"aggregate": func(name string) {
			wasmill.Aggregate(name, add, func(*names, *wasmill.Context, *wasmill.Collector[int]) error { return nil })
		},
	} {
		f := open(t, register)
		once := testing.AllocsPerRun(1, func() { f.call(abi.Apply, input[:3]...) })
		if all := testing.AllocsPerRun(1, func() { f.call(abi.Apply, input...) }); all > 2*once {
			t.Errorf("%s: %v allocations for %d records, and %v for one", kind, all, records, once)
		}
	}
}
