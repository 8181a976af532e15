package wasmill

import (
	"fmt"
	"slices"

	"wasmill/internal/codec"
	"wasmill/internal/guest"
	"wasmill/internal/store"
)

// NamedState is a *[ValueState], a *[ListState] or a *[MapState]. The host keeps it for each key, and
// in an aggregate for each window. It is read and written in parts, so its size adds nothing to a
// record's cost.
//
// Declare it with [Named]; it then stands for the state of the record or timer in hand. What you read
// is a copy, so put it back after a change. A value that cannot be encoded or decoded panics, which
// fails the record.
//
// The zero value is ready for a unit test, where it holds one key's state in memory.
type NamedState interface {
	declare(f *function, name string)
}

// named is what the kinds of named state share. Its values are of type T.
type named[T any] struct {
	client store.Client
	values lazyCodec[T]
}

// register adds the state to f's manifest, and connects it once f is opened.
func (n *named[T]) register(f *function, info guest.State) {
	if slices.ContainsFunc(f.States, func(other guest.State) bool { return other.Name == info.Name }) {
		f.refuse("two states are named `%s`", info.Name)
	}
	if slices.Contains(f.clients, &n.client) {
		f.refuse("the state `%s` already has another name", info.Name)
	}
	values, index := storable[T](f), uint8(len(f.States))
	info.Type, info.Migrates = values.Type, addMigrator(f, info.Name, values)
	f.States, f.clients = append(f.States, info), append(f.clients, &n.client)
	f.connect = append(f.connect, func() { n.client.Connect(index) })
}

func (n *named[T]) get(key string) (value T, found bool) {
	data, found := n.client.Get(key)
	if found {
		value = n.values.decode(data)
	}
	return value, found
}

// lazyCodec is a codec whose zero value works, and which panics at an error.
type lazyCodec[T any] struct{ codec *codec.Codec[T] }

func (l *lazyCodec[T]) get() *codec.Codec[T] {
	if l.codec == nil {
		l.codec = new(codec.For[T]())
	}
	return l.codec
}

func (l *lazyCodec[T]) encode(value *T) string {
	data, _, err := l.get().Encode(value)
	if err != nil {
		panic(fmt.Errorf("a named state cannot store this: %w", err))
	}
	return data
}

func (l *lazyCodec[T]) decode(data []byte) T {
	value, err := l.get().Decode(data)
	if err != nil {
		panic(fmt.Errorf("a named state does not have the function's type: %w", err))
	}
	return value
}
