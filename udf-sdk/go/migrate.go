package wasmill

import (
	"fmt"
	"reflect"
	"slices"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
)

// migration is the hook for one state and one old version. The plain state has no name.
type migration struct {
	state string
	from  uint32
	// A func([]byte) (New, error), which addMigrator checks against the state's type.
	convert any
}

func (m migration) String() string {
	if m.state == "" {
		return fmt.Sprint("Migrate from version ", m.from)
	}
	return fmt.Sprintf("MigrateNamed of `%s` from version %d", m.state, m.from)
}

// migrator answers the input in hand with what becomes of an old value of one state.
type migrator func(from int64, old []byte) error

func addMigration[Old, New any](f *function, state string, from uint32, convert func(Old) (New, error)) {
	if !slices.Contains(f.MigratesFrom, from) {
		f.MigratesFrom = append(f.MigratesFrom, from)
	}
	olds := codec.For[Old]()
	f.migrations = append(f.migrations, migration{state, from, func(data []byte) (value New, err error) {
		old, err := olds.Decode(data)
		if err != nil {
			return value, err
		}
		return convert(old)
	}})
}

// addMigrator prepares f to migrate a state, and reports whether it has any hook for that.
func addMigrator[T any](f *function, state string, values *codec.Codec[T]) bool {
	converters := map[int64]func([]byte) (T, error){}
	for _, m := range f.migrations {
		if m.state != state {
			continue
		}
		convert, fits := m.convert.(func([]byte) (T, error))
		if !fits {
			f.refuse("%s must return a %s", m, reflect.TypeFor[T]())
		}
		converters[int64(m.from)] = convert
	}
	f.migrators[state] = func(from int64, old []byte) error {
		convert, found := converters[from]
		if !found {
			// Refusing it now is better than failing each of the key's records later.
			_, err := readState(values, old)
			if err == nil {
				guest.Reply.Put(abi.State, 0, 0, "", codec.View(old), "")
			}
			return err
		}
		value, err := convert(old)
		if err == nil {
			_, err = putState(values, &value)
		}
		return err
	}
	return len(converters) > 0
}

func (f *function) checkMigrations() {
	for _, m := range f.migrations {
		if f.migrators[m.state] == nil {
			f.refuse("%s has no such state; declare it with Named", m)
		}
	}
}

func (f *function) migrate(in *abi.Reader) {
	for in.Next() && in.Tag != abi.StateVersion {
	}
	from := in.Number()
	guest.Each(in, abi.State, func() error { return f.migrators[stateName(in)](from, in.Value()) })
}

func stateName(in *abi.Reader) string {
	for attrs := in.Attrs(); len(attrs) > 0; {
		tag, body, rest := abi.CutAttr(attrs)
		if tag == abi.AttrStateName {
			return string(body)
		}
		attrs = rest
	}
	return ""
}
