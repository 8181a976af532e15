package wasmill

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
)

// Option is a setting or a hook of one function. One that does not suit it stops the module from
// loading, and panics in a unit test.
type Option struct {
	apply func(*function)
}

// Config reads the step's config table into target, through encoding/json, before the first record.
// Fields that the table leaves out keep their values. An unknown key refuses the job.
func Config[T any](target *T) Option {
	return Option{func(f *function) { f.config = target }}
}

// Open calls open once in each instance, after Config has been read. An error refuses the job.
func Open(open func(files Files) error) Option {
	return Option{func(f *function) { f.open = open }}
}

// Output makes out a further output of the function, which a step reads as "ID.name".
func Output[T any](name string, out *Collector[T]) Option {
	return Option{func(f *function) {
		f.suits("Output", "flat_map", "aggregate", "process")
		f.Outputs = append(f.Outputs, guest.Output{Name: name, Type: codec.For[T]().Type})
		tag := abi.Tag(len(f.Outputs))
		f.connect = append(f.connect, func() { out.connect(tag) })
	}}
}

// Named gives the function a [ValueState], [ListState] or [MapState], which is stored under this name.
func Named(name string, state NamedState) Option {
	return Option{func(f *function) {
		f.suits("Named", "aggregate", "process")
		f.declare = append(f.declare, func() { state.declare(f, name) })
	}}
}

// Associative says that neither the grouping nor the order of records changes a fold's result.
func Associative() Option {
	return Option{func(f *function) {
		f.suits("Associative", "reduce", "aggregate")
		f.Associative = true
	}}
}

// Merge lets an aggregate add one accumulator to another, which session windows need. With
// Associative, tumbling windows use it to shuffle less. It must itself copy what it wants to keep of
// the other's named states, which their method Merged gives.
func Merge[A any](merge func(acc *A, other A) error) Option {
	return Option{func(f *function) {
		f.suits("Merge", "aggregate")
		f.Merge, f.merge = true, merge
	}}
}

// OnTimer gives a process function's timers to onTimer when they are due.
func OnTimer[S, Out any](onTimer func(ctx *Context, timer Timer, state *State[S], out *Collector[Out]) error) Option {
	return Option{func(f *function) {
		f.suits("OnTimer", "process")
		f.onTimer = onTimer
	}}
}

// StateVersion numbers the function's states or accumulator, which are otherwise version 1. Raise it
// when a type changes.
func StateVersion(version uint32) Option {
	return Option{func(f *function) {
		f.suits("StateVersion", "reduce", "aggregate", "process")
		f.StateVersion = &version
	}}
}

// Migrate converts the plain states or accumulators that another version wrote. Give it once for
// each such version.
func Migrate[Old, New any](from uint32, convert func(old Old) (New, error)) Option {
	return Option{func(f *function) {
		f.suits("Migrate", "reduce", "aggregate", "process")
		addMigration(f, "", from, convert)
	}}
}

// MigrateNamed converts each value, item or entry's value that another version wrote to a named
// state. States with no migration from that version, the plain one too, are kept as they are.
func MigrateNamed[Old, New any](name string, from uint32, convert func(old Old) (New, error)) Option {
	return Option{func(f *function) {
		f.suits("MigrateNamed", "aggregate", "process")
		if name == "" {
			f.refuse("MigrateNamed needs the name of a state")
		}
		addMigration(f, name, from, convert)
	}}
}

// Files holds the module's named files.
type Files map[string][]byte

// Bytes returns the file that the job calls name.
func (f Files) Bytes(name string) ([]byte, error) {
	data, found := f[name]
	if !found {
		return nil, fmt.Errorf("the module has no file `%s`; add it to `files`", name)
	}
	return data, nil
}

// Text returns the same as UTF-8 text, less a byte order mark.
func (f Files) Text(name string) (string, error) {
	data, err := f.Bytes(name)
	if !utf8.Valid(data) {
		return "", fmt.Errorf("file `%s` is not UTF-8", name)
	}
	return strings.TrimPrefix(string(data), "\uFEFF"), err
}
