package wasmill

import (
	"fmt"
	"reflect"
	"slices"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
	"wasmill/internal/store"
)

type handler = func(op abi.Op, in *abi.Reader)

// function is a function on its way into the manifest.
type function struct {
	guest.Function

	config  any
	open    func(Files) error
	connect []func()
	// An Option cannot name the function's types, so these are checked by hook.
	merge, onTimer any
	migrations     []migration

	// What declares each named state, once all migrations are known.
	declare []func()
	clients []*store.Client
	// By the state's name, which is empty for the plain state.
	migrators map[string]migrator
}

func describe[In, Out any](name, kind string, options []Option) *function {
	f := &function{migrators: map[string]migrator{}}
	f.Name, f.Kind, f.Input, f.Output = name, kind, codec.For[In]().Type, codec.For[Out]().Type
	for _, option := range options {
		option.apply(f)
	}
	for _, declare := range f.declare {
		declare()
	}
	return f
}

func (f *function) register(handle handler) {
	f.checkMigrations()
	f.Open = f.start
	f.Handle = func(op abi.Op, in *abi.Reader) {
		if op == abi.Migrate {
			f.migrate(in)
		} else {
			handle(op, in)
		}
	}
	guest.Register(&f.Function)
}

func (f *function) start(config []byte, files map[string][]byte) error {
	if f.config != nil {
		if err := codec.DecodeConfig(config, f.config); err != nil {
			return err
		}
	}
	if f.open != nil {
		if err := f.open(files); err != nil {
			return err
		}
	}
	// Functions may share a collector or a named state, so it gets its number only from the one that runs.
	for _, connect := range f.connect {
		connect()
	}
	return guest.Rejected()
}

func (f *function) refuse(format string, args ...any) {
	guest.Fail(fmt.Sprintf("function `%s`: ", f.Name) + fmt.Sprintf(format, args...))
}

func (f *function) suits(option string, kinds ...string) {
	if !slices.Contains(kinds, f.Kind) {
		f.refuse("a %s takes no %s", f.Kind, option)
	}
}

// hook returns what an option was given as an F, which is nil if the option is absent.
func hook[F any](f *function, option string, given any) F {
	typed, fits := given.(F)
	if given != nil && !fits {
		f.refuse("%s needs a %s, not a %T", option, reflect.TypeFor[F](), given)
	}
	return typed
}

// storable returns the codec of a state's values, or refuses a type that would not come back whole.
func storable[T any](f *function) *codec.Codec[T] {
	values := new(codec.For[T]())
	if values.Nullable {
		f.refuse("a state cannot be null, so it cannot be a %s", reflect.TypeFor[T]())
	}
	if values.Hidden != "" {
		f.refuse("JSON would drop %s from the state; export that field, or tag it `json:\"-\"`", values.Hidden)
	}
	return values
}

// withState gives f a plain state of type S, and returns its codec.
func withState[S any](f *function) *codec.Codec[S] {
	states := storable[S](f)
	f.State = states.Type
	addMigrator(f, "", states)
	return states
}

// putState answers the input in hand with a state, and returns its bytes in the reply.
func putState[S any](states *codec.Codec[S], state *S) ([]byte, error) {
	size := 8
	if states.IsNumber {
		guest.Reply.PutNumber(abi.State, 0, "", codec.Bits(state))
	} else {
		data, _, err := states.Encode(state)
		if err != nil {
			return nil, err
		}
		size = len(data)
		guest.Reply.Put(abi.State, 0, 0, "", data, "")
	}
	return guest.Reply.Bytes()[guest.Reply.Len-size:], nil
}

func readState[S any](states *codec.Codec[S], data []byte) (S, error) {
	state, err := states.Decode(data)
	if err != nil {
		err = fmt.Errorf("the key's state does not have the function's type: %w", err)
	}
	return state, err
}
