// The functions of an SDK with named states. ../states.test.toml tests them.

package main

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"wasmill"
)

func init() {
	s := new(store)
	wasmill.Process("store", s.obey, wasmill.OnTimer(s.flush),
		wasmill.Named("last", &s.last), wasmill.Named("items", &s.items),
		wasmill.Named("index", &s.index), wasmill.Named("ranks", &s.ranks))
	wasmill.Process("relabel", relabel, wasmill.Named("labels", &labels), wasmill.Named("kept", &kept),
		wasmill.StateVersion(2), wasmill.MigrateNamed("labels", 1, markOld))
	wasmill.Aggregate("visitors", addVisit, listVisits, wasmill.Merge(mergeVisits), wasmill.Named("seen", &visits))
	wasmill.Process("bulky", bulky)
	wasmill.Process("is_new", isNew)
}

// timers is the State of a function with no plain state.
type timers = wasmill.State[struct{}]

type store struct {
	last  wasmill.ValueState[string]
	items wasmill.ListState[int64]
	index wasmill.MapState[string, int64]
	ranks wasmill.MapState[int64, string]
}

func (s *store) obey(_ *wasmill.Context, command string, state *timers, out *wasmill.Collector[string]) error {
	words := strings.Fields(command)
	switch words[0] {
	case "set":
		s.last.Set(words[1])
	case "unset":
		s.last.Clear()
	case "get":
		out.Emit(orNone(s.last.Get()))
	case "push":
		s.items.Append(number(words[1]))
	case "fill":
		for n := range number(words[1]) {
			s.items.Append(n)
		}
	case "len":
		out.Emit(strconv.Itoa(s.items.Len()))
	case "range":
		out.Emit(spaced(s.items.Range(int(number(words[1])), int(number(words[2])))))
	case "trim":
		s.items.Trim(int(number(words[1])), int(number(words[2])))
	case "sum":
		var sum int64
		for n := range s.items.Values() {
			sum += n
		}
		out.Emit(fmt.Sprint(sum))
	case "clear":
		s.items.Clear()
	case "put":
		s.index.Put(words[1], number(words[2]))
	case "at":
		out.Emit(orNone(s.index.Get(words[1])))
	case "del":
		out.Emit(strconv.FormatBool(s.index.Remove(words[1])))
	case "size":
		out.Emit(strconv.Itoa(s.index.Len()))
	case "entries":
		out.Emit(spaced(pairs(s.index.All())))
	case "rank":
		s.ranks.Put(number(words[1]), words[2])
	case "ranks":
		out.Emit(spaced(pairs(s.ranks.From(number(words[1])))))
	case "spoil":
		s.spoil()
		return errAsked
	case "crash":
		s.spoil()
		// A panic would be caught, and is no trap.
		os.Exit(1)
	case "flush":
		state.SetTimer(wasmill.Timer{Clock: wasmill.EventTime, Time: number(words[1])})
	default:
		return fmt.Errorf("unknown command `%s`", words[0])
	}
	return nil
}

func (s *store) spoil() {
	s.last.Set("spoilt")
	s.items.Append(-1)
	s.index.Put("spoilt", -1)
}

func (s *store) flush(_ *wasmill.Context, _ wasmill.Timer, _ *timers, out *wasmill.Collector[string]) error {
	out.Emit(spaced(slices.Collect(s.items.Values())))
	s.items.Clear()
	return nil
}

var (
	labels wasmill.ListState[string]
	kept   wasmill.ValueState[int64]
)

func relabel(_ *wasmill.Context, label string, _ *timers, out *wasmill.Collector[string]) error {
	labels.Append(label)
	out.Emit(spaced(slices.AppendSeq([]string{orNone(kept.Get())}, labels.Values())))
	return nil
}

func markOld(label string) (string, error) { return "v1:" + label, nil }

var visits wasmill.MapState[string, int64]

// addVisit writes before it fails, so that there is something to take back.
func addVisit(count *int64, _ *wasmill.Context, visitor string) error {
	*count++
	before, _ := visits.Get(visitor)
	visits.Put(visitor, before+1)
	if visitor == "fail" {
		return errAsked
	}
	return nil
}

func mergeVisits(count *int64, other int64) error {
	*count += other
	for visitor, times := range visits.Merged().All() {
		before, _ := visits.Get(visitor)
		visits.Put(visitor, before+times)
	}
	return nil
}

func listVisits(count *int64, _ *wasmill.Context, out *wasmill.Collector[string]) error {
	out.Emit(spaced(append([]string{fmt.Sprint(*count)}, pairs(visits.All())...)))
	return nil
}

// bulky appends as many items as the record says. For a negative number it appends one, and fails.
func bulky(_ *wasmill.Context, text string, state *wasmill.State[[]int64], out *wasmill.Collector[int]) error {
	items, _ := state.Get()
	count := number(text)
	if count < 0 {
		state.Set(append(items, count))
		return errAsked
	}
	for n := range count {
		items = append(items, n)
	}
	state.Set(items)
	out.Emit(len(items))
	return nil
}

func isNew(_ *wasmill.Context, _ string, state *wasmill.State[int64], out *wasmill.Collector[int64]) error {
	if _, found := state.Get(); found {
		out.Emit(0)
	} else {
		out.Emit(1)
	}
	state.Set(1)
	return nil
}

// number fails the record if text is none.
func number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		panic(err)
	}
	return n
}

func orNone[T any](value T, found bool) string {
	if !found {
		return "none"
	}
	return fmt.Sprint(value)
}

func pairs[K, V any](entries iter.Seq2[K, V]) (texts []string) {
	for key, value := range entries {
		texts = append(texts, fmt.Sprintf("%v=%v", key, value))
	}
	return texts
}

func spaced[T any](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return strings.Join(texts, " ")
}
