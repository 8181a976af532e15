package wasmill

import (
	"fmt"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
)

// Reduce registers a function that folds a key's values into one of the same type. The first value
// is taken as it is.
func Reduce[T any](name string, reduce func(acc, next T) (T, error), options ...Option) {
	f := describe[T, T](name, "reduce", options)
	run := &fold[T]{states: withState[T](f)}
	run.step = func(in *abi.Reader) error {
		next, err := run.states.Decode(in.Value())
		if err == nil && run.started {
			next, err = reduce(run.acc, next)
		}
		run.acc = next
		return err
	}
	f.register(run.handle)
}

// Aggregate registers a fold with an accumulator of its own type, which starts as the zero A.
// The function result turns it into records when a window fires.
func Aggregate[A, In, Out any](
	name string,
	add func(acc *A, ctx *Context, value In) error,
	result func(acc *A, ctx *Context, out *Collector[Out]) error,
	options ...Option,
) {
	f := describe[In, Out](name, "aggregate", options)
	merge := hook[func(*A, A) error](f, "Merge", f.merge)
	ctx, values := new(Context), codec.For[In]()
	run := &fold[A]{states: withState[A](f)}
	hasNamedStates := len(f.States) > 0
	if hasNamedStates {
		run.copier = codec.CopierFor[A]()
		run.savesEach = run.copier == nil
	}
	run.step = func(in *abi.Reader) error {
		if in.Tag == abi.Merge {
			other, err := run.states.Decode(in.Value())
			// Only merge can bring the other's named states along.
			if err != nil || !run.started && !hasNamedStates {
				run.acc = other
				return err
			}
			return merge(&run.acc, other)
		}
		value, err := values.Decode(in.Value())
		if err != nil {
			return err
		}
		ctx.read(in)
		return add(&run.acc, ctx, value)
	}
	results := eachRecord(func(ctx *Context, acc A, out *Collector[Out]) error { return result(&acc, ctx, out) })
	f.register(func(op abi.Op, in *abi.Reader) {
		if op == abi.Result {
			results(op, in)
		} else {
			run.handle(op, in)
		}
	})
}

// fold takes the runs of a reduce or an aggregate.
type fold[A any] struct {
	states *codec.Codec[A]
	// step adds the current frame to acc. If it fails, acc may hold anything.
	step func(in *abi.Reader) error
	// With named states no input may run twice, so undo cannot replay. It goes back to a copy from
	// before the step or, if there is no copier for an A, to a state that is saved after each one.
	copier    *codec.Copier[A]
	backup    A
	savesEach bool

	acc     A
	started bool
	// Why the run's state cannot be read, which fails all its records.
	unreadable error
	// The last state that is written down, and the place in the input that it reflects.
	saved []byte
	since abi.Place
	// The input that acc reflects, if the reply does not have it yet; else -1.
	unsent int
}

func (f *fold[A]) handle(op abi.Op, in *abi.Reader) {
	f.unsent = -1
	guest.Resume(func() error { return f.advance(in, op == abi.Scan || f.savesEach) }, func(err error) {
		f.undo(*in)
		// Writing the state down means that no record is replayed more than once.
		f.send()
		f.since = in.Place()
		guest.Begin(in.Index)
		guest.Refuse(err)
	})
}

// advance folds until the end of the call, or until an input fails.
func (f *fold[A]) advance(in *abi.Reader, scan bool) error {
	for in.Next() {
		switch in.Tag {
		case abi.Record, abi.Merge:
			guest.Begin(in.Index)
			if f.unreadable != nil {
				return f.unreadable
			}
			if f.copier != nil {
				f.backUp()
			}
			if err := f.step(in); err != nil {
				return err
			}
			f.started, f.unsent = true, in.Index
			if scan {
				f.send()
				f.since = in.Place()
			}
		case abi.State:
			f.send()
			f.saved, f.since = in.Value(), in.Place()
			f.load()
		}
	}
	f.send()
	return nil
}

func (f *fold[A]) load() {
	var zero A
	f.acc, f.started, f.unreadable = zero, f.saved != nil, nil
	if f.started {
		f.acc, f.unreadable = readState(f.states, f.saved)
	}
}

func (f *fold[A]) send() {
	if f.unsent < 0 {
		return
	}
	guest.Begin(f.unsent)
	saved, err := putState(f.states, &f.acc)
	if err != nil {
		failToStore(err)
	}
	f.saved, f.unsent = saved, -1
}

func (f *fold[A]) backUp() {
	if err := guest.Protect(func() error { f.copier.Overwrite(&f.backup, &f.acc); return nil }); err != nil {
		failToStore(err)
	}
}

// failToStore traps, since any record since the last state may be to blame. The host finds out which.
func failToStore(err error) { guest.Fail(fmt.Sprint("the accumulator cannot be stored: ", err)) }

// undo takes back a failed step. Without a backup it adds the earlier records again, which spares
// every record a copy of the accumulator.
func (f *fold[A]) undo(in abi.Reader) {
	if f.copier != nil {
		f.copier.Copy(&f.acc, &f.backup)
		return
	}
	f.load()
	err := guest.Protect(func() error {
		for in.Seek(f.since); in.Index < f.unsent && in.Next(); {
			if in.Tag == abi.Record || in.Tag == abi.Merge {
				if err := f.step(&in); err != nil {
					return err
				}
				f.started = true
			}
		}
		return nil
	})
	if err != nil {
		guest.Fail(fmt.Sprint("the function failed on a record that it had accepted before: ", err))
	}
}
