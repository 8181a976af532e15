package tests

import (
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"wasmill"
	"wasmill/internal/abi"
	"wasmill/internal/guest"
)

var errAsked = errors.New("asked")

func misbehave(_ *wasmill.Context, order string, out *wasmill.Collector[string]) error {
	out.Emit(order)
	switch order {
	case "error":
		return errAsked
	case "panic":
		_ = order[len(order)]
	case "latin1":
		out.Emit("\xe9")
	}
	for order == "flood" {
		out.Emit(order)
	}
	return nil
}

func openMisbehave(t *testing.T) instance {
	return open(t, func(name string) { wasmill.FlatMap(name, misbehave) })
}

func TestAFailureTakesBackOneRecord(t *testing.T) {
	reply := openMisbehave(t).call(abi.Apply,
		record("error"), frame{Tag: abi.Watermark}, record("latin1"), frame{Flags: abi.Null}, record("ok"))
	expect(t, reply, []frame{
		failure(0, "asked"),
		failure(2, "the text is not UTF-8; use []byte for other data"),
		failure(3, "the value is null; take a pointer to accept that"),
		{Input: 4, Value: "ok"},
	})
}

func TestAPanicHasATraceback(t *testing.T) {
	reply := openMisbehave(t).call(abi.Apply, record("panic"), record("ok"))
	expect(t, reply[0].Value, "panic: runtime error: index out of range [5] with length 5")
	expect(t, reply[1:], []frame{{Input: 1, Value: "ok"}})
	if !regexp.MustCompile(`^wasmill/tests.misbehave at .*flatmap_test.go:\d+\nwasmill/tests\.`).MatchString(reply[0].Key) {
		t.Errorf("the traceback is\n%s", reply[0].Key)
	}
}

func TestAFloodTraps(t *testing.T) {
	trap := trapOf(func() { openMisbehave(t).call(abi.Apply, record("flood")) })
	expect(t, trap, "the record's output passed the `max_output` limit of 1MiB")
}

func TestAContextOutlivesItsCall(t *testing.T) {
	var kept []wasmill.Context
	f := open(t, func(name string) {
		wasmill.FlatMap(name, func(ctx *wasmill.Context, value []byte, out *wasmill.Collector[[]byte]) error {
			kept = append(kept, *ctx)
			out.Record().Key("x").NoKey().Time(7).Headers(ctx.Headers...).Emit(value)
			return nil
		})
	})
	headers := string(abi.AppendHeader(abi.AppendHeader(nil, "empty", []byte{}), "null", nil))
	attrs := "\x01\x14\x00\x00\x00" + number(10) + number(20) + "\x02\x00\x00\x00" +
		"\x05\x03\x00\x00\x00old" + "\x63\x00\x00\x00\x00" + "\x06\x04\x00\x00\x00\x01\x00\x00\x00" + headers
	reply := f.call(abi.Apply, frame{Flags: abi.HasKey | abi.HasTime, Key: "k", Time: 19, Attrs: attrs}, record(""))
	expect(t, reply[0], frame{Flags: abi.ClearKey | abi.HasTime | abi.HasAttrs, Time: 7, Attrs: headers})
	expect(t, kept, []wasmill.Context{{
		Key: "k", HasKey: true, Time: 19, HasTime: true, PreviousKey: "old", Input: 1,
		Window:  &wasmill.Window{Start: 10, End: 20, Firing: 2},
		Headers: []wasmill.Header{{Name: "empty", Value: []byte{}}, {Name: "null"}},
	}, {}})
}

func TestNamedOutputsAreNumberedInOrder(t *testing.T) {
	var first, second wasmill.Collector[int]
	f := open(t, func(name string) {
		wasmill.Filter(name, func(word string) (bool, error) {
			second.EmitKeyed(word, len(word))
			return word != "no", nil
		}, wasmill.Output("first", &first), wasmill.Output("second", &second))
	})
	expect(t, f.call(abi.Apply, record("no"), record("yes")), []frame{
		{Tag: 2, Flags: abi.HasKey, Key: "no", Value: number(2)},
		{Tag: 2, Flags: abi.HasKey, Input: 1, Key: "yes", Value: number(3)},
		{Input: 1, Value: "yes"},
	})
}

func TestOpenRefusesWhatDoesNotFit(t *testing.T) {
	var config struct{ Limits struct{ Most int } }
	f := load(t, func(name string) {
		wasmill.FlatMap(name, misbehave, wasmill.Config(&config), wasmill.Open(func(files wasmill.Files) error {
			_, err := files.Text("stop")
			return err
		}))
	})
	for table, reason := range map[string]string{
		`{"limits":{"most":"x"}}`: "`Limits.Most`: expected int, found string",
		`{"limit":1}`:             `unknown field "limit"`,
		`{}`:                      "no file `stop`",
	} {
		if reply := f.call(abi.Open, frame{Tag: abi.Config, Value: table}); !strings.Contains(reply[0].Value, reason) {
			t.Errorf("%s: got %q, want %q", table, reply[0].Value, reason)
		}
	}
}

func TestLogLines(t *testing.T) {
	lines := map[int32]string{}
	log := slog.New(guest.NewLogHandler(func(level int32, text string) { lines[level] = text }))
	log.Debug("a b")
	log.Info("c", "level", 3)
	log.With("k", "v w").WithGroup("g").Warn("d", "n", 1)
	log.Log(t.Context(), 99, "e")
	expect(t, lines, map[int32]string{0: "a b", 1: "c level=3", 2: `d k="v w" g.n=1`, 3: "e"})
}

func TestACollectorKeepsCopiesForUnitTests(t *testing.T) {
	var out wasmill.Collector[[]int]
	reused := []int{1}
	out.Emit(reused)
	reused[0] = 2
	out.Record().Key("k").Time(5).Emit(reused)
	expect(t, out.Values(), [][]int{{1}, {2}})
	expect(t, out.Records()[1], wasmill.Record[[]int]{Key: "k", Value: []int{2}, Time: 5})
}
