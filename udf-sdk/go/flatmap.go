package wasmill

import (
	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
)

// FlatMap registers a function that emits any number of records for each one.
func FlatMap[In, Out any](name string, f func(ctx *Context, value In, out *Collector[Out]) error, options ...Option) {
	describe[In, Out](name, "flat_map", options).register(eachRecord(f))
}

// Map registers a flat_map that gives one value for each. It also serves as a step's key_by.
func Map[In, Out any](name string, f func(value In) (Out, error), options ...Option) {
	values, out := codec.For[In](), new(Collector[Out]).connect(abi.Record)
	describe[In, Out](name, "flat_map", options).register(func(_ abi.Op, in *abi.Reader) {
		guest.Each(in, abi.Record, func() error {
			value, err := values.Decode(in.Value())
			if err != nil {
				return err
			}
			result, err := f(value)
			if err == nil {
				out.Emit(result)
			}
			return err
		})
	})
}

// Filter registers a flat_map that passes on the records that f accepts, unchanged and with their
// headers.
func Filter[T any](name string, f func(value T) (bool, error), options ...Option) {
	values := codec.For[T]()
	describe[T, T](name, "flat_map", options).register(func(_ abi.Op, in *abi.Reader) {
		guest.Each(in, abi.Record, func() error {
			value, err := values.Decode(in.Value())
			if err != nil {
				return err
			}
			accepted, err := f(value)
			if accepted {
				guest.Reply.Put(abi.Record, in.Flags&abi.Null, 0, "", codec.View(in.Value()), codec.View(in.Attrs()))
			}
			return err
		})
	})
}

// eachRecord returns the handler that calls f on every record.
func eachRecord[In, Out any](f func(*Context, In, *Collector[Out]) error) handler {
	ctx, values, out := new(Context), codec.For[In](), new(Collector[Out]).connect(abi.Record)
	return func(_ abi.Op, in *abi.Reader) {
		guest.Each(in, abi.Record, func() error {
			value, err := values.Decode(in.Value())
			if err != nil {
				return err
			}
			ctx.read(in)
			return f(ctx, value, out)
		})
	}
}
