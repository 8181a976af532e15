package wasmill

import "wasmill/internal/guest"

// ValueState is a [NamedState] with one value, or none.
type ValueState[T any] struct {
	named[T]
	merged *ValueState[T]
}

func (s *ValueState[T]) declare(f *function, name string) {
	s.register(f, guest.State{Name: name, Kind: "value"})
}

// Get returns a copy of the value, and whether there is one.
func (s *ValueState[T]) Get() (T, bool) { return s.get("") }

// Set replaces the value.
func (s *ValueState[T]) Set(value T) { s.client.Put("", s.values.encode(&value)) }

// Clear removes the value.
func (s *ValueState[T]) Clear() { s.client.Clear() }

// Merged is the other accumulator's state during a [Merge], to be read only. A unit test fills it first.
func (s *ValueState[T]) Merged() *ValueState[T] {
	if s.merged == nil {
		s.merged = new(ValueState[T])
	}
	s.merged.client.ConnectMerged(&s.client)
	return s.merged
}
