package wasmill

import (
	"iter"

	"wasmill/internal/abi"
	"wasmill/internal/guest"
)

// ListState is a [NamedState] with items in the order that they were appended. Positions count from
// 0, and one beyond either end stands for that end.
type ListState[T any] struct {
	named[T]
	merged *ListState[T]
}

func (s *ListState[T]) declare(f *function, name string) {
	s.register(f, guest.State{Name: name, Kind: "list"})
}

// Append adds items to the end.
func (s *ListState[T]) Append(items ...T) {
	for i := range items {
		s.client.Append(s.values.encode(&items[i]))
	}
}

// Len returns the number of items.
func (s *ListState[T]) Len() int { return s.client.Count() }

// Range returns copies of the items from start to just before end.
func (s *ListState[T]) Range(start, end int) []T {
	var items []T
	for position := max(start, 0); position < end; {
		page := s.client.Page(position, end-position)
		if len(page) == 0 {
			break
		}
		for ; len(page) > 0; position++ {
			var item []byte
			item, page = abi.CutItem(page)
			items = append(items, s.values.decode(item))
		}
	}
	return items
}

// All yields each position and a copy of its item. The loop may change the list, and then goes on
// at the next position of the changed list.
func (s *ListState[T]) All() iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for position, item := range s.client.Items() {
			if !yield(position, s.values.decode(item)) {
				return
			}
		}
	}
}

// Values is All without the positions.
func (s *ListState[T]) Values() iter.Seq[T] {
	return func(yield func(T) bool) { s.All()(func(_ int, item T) bool { return yield(item) }) }
}

// Trim keeps only the items from start to just before end.
func (s *ListState[T]) Trim(start, end int) { s.client.Trim(max(start, 0), max(start, end, 0)) }

// Clear removes all items.
func (s *ListState[T]) Clear() { s.client.Clear() }

// Merged is the other accumulator's state during a [Merge], to be read only. A unit test fills it first.
func (s *ListState[T]) Merged() *ListState[T] {
	if s.merged == nil {
		s.merged = new(ListState[T])
	}
	s.merged.client.ConnectMerged(&s.client)
	return s.merged
}
