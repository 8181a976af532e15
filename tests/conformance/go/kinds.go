// The further functions of an SDK with every kind and hook. ../kinds.test.toml tests them.

package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"wasmill"
)

func init() {
	wasmill.Map("echo_json", echo[any])
	wasmill.Map("initial", initial)
	wasmill.FlatMap("route", route, wasmill.Output("negative", &negative))
	wasmill.FlatMap("forward", forward)
	wasmill.FlatMap("strip", strip)
	stop := stopWords{}
	wasmill.Filter("is_rare", stop.isRare, wasmill.Open(stop.load))
	wasmill.Map("now", now)
	wasmill.Aggregate("stats", (*stats).add, (*stats).result, wasmill.Merge((*stats).merge))
	wasmill.Process("alarm", alarm, wasmill.OnTimer(ring), wasmill.StateVersion(2), wasmill.Migrate(1, fromNumber))
}

func initial(word string) (string, error) {
	_, size := utf8.DecodeRuneInString(word)
	return word[:size], nil
}

var negative wasmill.Collector[string]

func route(_ *wasmill.Context, number int64, out *wasmill.Collector[int64]) error {
	if number < 0 {
		negative.Emit(strconv.FormatInt(number, 10))
	} else {
		out.Emit(number)
	}
	return nil
}

func forward(ctx *wasmill.Context, value *[]byte, out *wasmill.Collector[*[]byte]) error {
	out.Record().Headers(ctx.Headers...).Emit(value)
	return nil
}

func strip(_ *wasmill.Context, value string, out *wasmill.Collector[string]) error {
	out.Record().NoKey().NoTime().Emit(value)
	return nil
}

type stopWords map[string]bool

func (s stopWords) load(files wasmill.Files) error {
	text, err := files.Text("stop")
	for line := range strings.Lines(text) {
		s[strings.TrimRight(line, "\r\n")] = true
	}
	return err
}

func (s stopWords) isRare(word string) (bool, error) { return !s[word], nil }

// now is the language's own clock, in epoch milliseconds.
func now(string) (int64, error) { return time.Now().UnixMilli(), nil }

type stats struct {
	Sum   int64 `json:"sum"`
	Count int64 `json:"count"`
}

// add changes the accumulator before it fails, so that the SDK has something to take back.
func (s *stats) add(_ *wasmill.Context, value int64) error {
	s.Sum, s.Count = s.Sum+value, s.Count+1
	if value < 0 {
		return errAsked
	}
	return nil
}

func (s *stats) merge(other stats) error {
	s.Sum, s.Count = s.Sum+other.Sum, s.Count+other.Count
	return nil
}

func (s *stats) result(ctx *wasmill.Context, out *wasmill.Collector[map[string]any]) error {
	var window []int64
	if w := ctx.Window; w != nil {
		window = []int64{w.Start, w.End, int64(w.Firing)}
	}
	out.Emit(map[string]any{"key": ctx.Key, "sum": s.Sum, "count": s.Count, "window": window})
	return nil
}

type seen struct {
	Count int64 `json:"count"`
}

// alarm counts a key's records, and takes orders: `event TIME`, `processing TIME`, `cancel TIME`,
// `clear`, `watermark`, and `bad`, which fails after a change of each sort.
func alarm(ctx *wasmill.Context, order string, state *wasmill.State[seen], out *wasmill.Collector[string]) error {
	before, _ := state.Get()
	state.Set(seen{before.Count + 1})
	out.Emit(fmt.Sprintf("%s %d", ctx.Key, before.Count+1))
	verb, argument, _ := strings.Cut(order, " ")
	due, err := strconv.ParseInt(argument, 10, 64)
	switch verb {
	case "event":
		state.SetTimer(wasmill.Timer{Clock: wasmill.EventTime, Time: due, Tag: "wake"})
		return err
	case "processing":
		state.SetTimer(wasmill.Timer{Clock: wasmill.ProcessingTime, Time: due, Tag: "wake"})
		return err
	case "cancel":
		state.CancelTimer(wasmill.Timer{Clock: wasmill.EventTime, Time: due, Tag: "wake"})
		return err
	case "clear":
		state.Clear()
	case "watermark":
		out.Emit(strconv.FormatInt(ctx.Watermark, 10))
	case "bad":
		state.SetTimer(wasmill.Timer{Clock: wasmill.EventTime, Time: 1, Tag: "never"})
		return errAsked
	}
	return nil
}

func ring(_ *wasmill.Context, timer wasmill.Timer, state *wasmill.State[seen], out *wasmill.Collector[string]) error {
	current, _ := state.Get()
	out.Emit(fmt.Sprintf("%s %s %d %d", timer.Tag, timer.Clock, timer.Time, current.Count))
	return nil
}

// fromNumber reads state version 1, which was an i64.
func fromNumber(count int64) (seen, error) { return seen{count}, nil }
