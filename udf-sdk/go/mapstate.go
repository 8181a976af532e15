package wasmill

import (
	"iter"
	"strings"

	"wasmill/internal/abi"
	"wasmill/internal/guest"
)

// MapKey is what a [MapState] takes as keys. Numbers are ordered as such, and the others by their bytes.
type MapKey interface {
	string | []byte | int64 | int
}

// MapState is a [NamedState] with entries in the order of their keys.
type MapState[K MapKey, V any] struct {
	named[V]
	keys   lazyCodec[K]
	merged *MapState[K, V]
}

func (s *MapState[K, V]) declare(f *function, name string) {
	s.register(f, guest.State{Name: name, Kind: "map", Key: s.keys.get().Type})
}

// Get returns a copy of a key's value, and whether it has one.
func (s *MapState[K, V]) Get(key K) (V, bool) { return s.get(s.keys.encode(&key)) }

// Contains reports whether a key has a value.
func (s *MapState[K, V]) Contains(key K) bool {
	_, found := s.client.Get(s.keys.encode(&key))
	return found
}

// Put sets a key's value.
func (s *MapState[K, V]) Put(key K, value V) {
	s.client.Memory.NumberKeys = s.keys.get().IsNumber
	s.client.Put(s.keys.encode(&key), s.values.encode(&value))
}

// Remove removes a key, and reports whether it was there.
func (s *MapState[K, V]) Remove(key K) bool { return s.client.Remove(s.keys.encode(&key)) }

// Len returns the number of entries.
func (s *MapState[K, V]) Len() int { return s.client.Count() }

// All yields each key and a copy of its value, in key order. The loop may change the map, and then
// goes on at the next key of the changed map.
func (s *MapState[K, V]) All() iter.Seq2[K, V] { return s.entries(abi.ScanStart, "") }

// From is All from this key on, or from the next one if it has no value.
func (s *MapState[K, V]) From(key K) iter.Seq2[K, V] {
	return s.entries(abi.ScanAt, strings.Clone(s.keys.encode(&key)))
}

// Keys is All without the values.
func (s *MapState[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		s.client.Entries(abi.ScanStart, "")(func(key, _ []byte) bool { return yield(s.keys.decode(key)) })
	}
}

// Clear removes all entries.
func (s *MapState[K, V]) Clear() { s.client.Clear() }

// Merged is the other accumulator's state during a [Merge], to be read only. A unit test fills it first.
func (s *MapState[K, V]) Merged() *MapState[K, V] {
	if s.merged == nil {
		s.merged = new(MapState[K, V])
	}
	s.merged.client.ConnectMerged(&s.client)
	return s.merged
}

func (s *MapState[K, V]) entries(origin byte, start string) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, value := range s.client.Entries(origin, start) {
			if !yield(s.keys.decode(key), s.values.decode(value)) {
				return
			}
		}
	}
}
