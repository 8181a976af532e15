package wasmill

import (
	"fmt"
	"slices"

	"wasmill/internal/abi"
)

// State is the one value and the timers that the host keeps for the current key. A key with neither
// takes no memory. The zero State is empty, and ready for a unit test.
type State[T any] struct {
	value   T
	present bool
	changed bool
	timers  []timerChange
	// Where Get finds the value, until it has made its copy.
	cache *stateCache[T]
}

// Get returns the value, and whether the key has one. A change to it lasts only if you call Set.
func (s *State[T]) Get() (T, bool) {
	if s.cache != nil {
		s.cache.fetch(s)
	}
	return s.value, s.present
}

// Set replaces the value.
func (s *State[T]) Set(value T) { s.value, s.present, s.changed, s.cache = value, true, true, nil }

// Clear removes the value. Timers stay.
func (s *State[T]) Clear() {
	var zero T
	s.value, s.present, s.changed, s.cache = zero, false, true, nil
}

// SetTimer has the function's OnTimer called when the timer is due. Set twice, it fires once.
func (s *State[T]) SetTimer(timer Timer) { s.timers = append(s.timers, timerChange{timer, abi.Timer}) }

// CancelTimer cancels the equal timer, if there is one.
func (s *State[T]) CancelTimer(timer Timer) {
	s.timers = append(s.timers, timerChange{timer, abi.Cancel})
}

// Timers returns the timers that were set and not cancelled, for a unit test. In a job it knows
// only those of the record in hand.
func (s *State[T]) Timers() []Timer {
	var pending []Timer
	for _, change := range s.timers {
		pending = slices.DeleteFunc(pending, func(timer Timer) bool { return timer == change.Timer })
		if change.action == abi.Timer {
			pending = append(pending, change.Timer)
		}
	}
	return pending
}

// Clock is what a timer is measured against.
type Clock uint8

const (
	// EventTime follows the watermark.
	EventTime Clock = iota
	// ProcessingTime follows the host's clock.
	ProcessingTime
)

// String returns "event" or "processing".
func (c Clock) String() string {
	switch c {
	case EventTime:
		return "event"
	case ProcessingTime:
		return "processing"
	}
	return fmt.Sprintf("Clock(%d)", uint8(c))
}

// Timer is a call to come for one key.
type Timer struct {
	Clock Clock
	// Time is when it is due, in epoch milliseconds.
	Time int64
	// Tag tells timers apart. It has up to 256 bytes.
	Tag string
}

type timerChange struct {
	Timer
	action abi.Tag
}
