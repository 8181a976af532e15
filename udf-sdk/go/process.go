package wasmill

import (
	"errors"
	"fmt"
	"math"

	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
)

// Process registers a function with a state and timers for each key.
func Process[In, S, Out any](
	name string,
	onRecord func(ctx *Context, value In, state *State[S], out *Collector[Out]) error,
	options ...Option,
) {
	f := describe[In, Out](name, "process", options)
	p := &process[In, S, Out]{
		onRecord: onRecord,
		onTimer:  hook[func(*Context, Timer, *State[S], *Collector[Out]) error](f, "OnTimer", f.onTimer),
		values:   codec.For[In](),
		states:   withState[S](f),
		out:      new(Collector[Out]).connect(abi.Record),
	}
	f.register(func(_ abi.Op, in *abi.Reader) {
		p.watermark = math.MinInt64
		guest.Resume(func() error { return p.advance(in) }, guest.Refuse)
	})
}

// process takes the runs of a process function.
type process[In, S, Out any] struct {
	onRecord func(*Context, In, *State[S], *Collector[Out]) error
	onTimer  func(*Context, Timer, *State[S], *Collector[Out]) error
	values   codec.Codec[In]
	states   *codec.Codec[S]
	out      *Collector[Out]

	ctx            Context
	key            string
	watermark, now int64
	// The key's state as it is written down, and whether state is known to equal it.
	saved  []byte
	loaded bool
	state  State[S]
	doubts doubts
}

// doubts is what a run has done to its timers, which the host could not know when it made the call.
type doubts struct {
	// For each clock, whether a timer was set, and the earliest one.
	set       [2]bool
	earliest  [2]int64
	cancelled bool
	deferred  bool
}

func (d *doubts) note(change timerChange) {
	if change.action == abi.Cancel {
		d.cancelled = true
	} else if !d.set[change.Clock] || change.Time < d.earliest[change.Clock] {
		d.set[change.Clock], d.earliest[change.Clock] = true, change.Time
	}
}

func (d *doubts) due(clock Clock, now int64) bool { return d.set[clock] && d.earliest[clock] <= now }

// advance answers events until the end of the call, or until one fails.
func (p *process[In, S, Out]) advance(in *abi.Reader) error {
	for in.Next() {
		switch in.Tag {
		case abi.State:
			p.key, p.saved, p.loaded, p.doubts = codec.KeepText(in.Key()), in.Value(), false, doubts{}
		case abi.Watermark:
			p.watermark = in.Time()
		case abi.Clock:
			p.now = in.Time()
		case abi.Record, abi.Timer:
			d := &p.doubts
			if d.deferred {
				continue
			}
			guest.Begin(in.Index)
			if d.cancelled && in.Tag == abi.Timer || d.due(EventTime, p.watermark) || d.due(ProcessingTime, p.now) {
				guest.Reply.Put(abi.Defer, 0, 0, "", "", "")
				d.deferred = true
			} else if err := p.answer(in); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *process[In, S, Out]) answer(in *abi.Reader) error {
	if err := p.load(); err != nil {
		return err
	}
	p.loaded = false
	if err := p.call(in); err != nil {
		return err
	}
	if err := guest.Rejected(); err != nil {
		return err
	}
	for _, change := range p.state.timers {
		if err := p.putTimer(change); err != nil {
			return err
		}
	}
	if p.state.changed && p.state.present {
		saved, err := putState(p.states, &p.state.value)
		if err != nil {
			return err
		}
		p.saved = saved
	} else if p.state.changed {
		guest.Reply.Put(abi.State, abi.Null, 0, "", "", "")
		p.saved = nil
	}
	// Otherwise a change in place, with no Set, would last until the end of the batch.
	p.loaded = !p.states.Aliased
	return nil
}

func (p *process[In, S, Out]) load() (err error) {
	state := &p.state
	if !p.loaded {
		state.Clear()
		if p.saved != nil {
			state.value, err = readState(p.states, p.saved)
			state.present = true
		}
	}
	state.changed, state.timers = false, state.timers[:0]
	return err
}

func (p *process[In, S, Out]) call(in *abi.Reader) error {
	ctx, data := &p.ctx, in.Value()
	ctx.read(in)
	ctx.Key, ctx.HasKey, ctx.Watermark, ctx.ProcessingTime = p.key, true, p.watermark, p.now
	if in.Tag == abi.Record {
		value, err := p.values.Decode(data)
		if err != nil {
			return err
		}
		return p.onRecord(ctx, value, &p.state, p.out)
	}
	if p.onTimer == nil {
		// An earlier version of the function set it.
		return nil
	}
	return p.onTimer(ctx, Timer{Clock(data[0]), in.Time(), codec.KeepText(data[1:])}, &p.state, p.out)
}

func (p *process[In, S, Out]) putTimer(change timerChange) error {
	switch {
	case change.Clock > ProcessingTime:
		return fmt.Errorf("a timer has the unknown %s", change.Clock)
	case len(change.Tag) > abi.MaxTimerTag:
		return fmt.Errorf("a timer's tag has %d bytes, and the most is %d", len(change.Tag), abi.MaxTimerTag)
	case change.action == abi.Timer && p.onTimer == nil:
		return errors.New("the function set a timer, but has no wasmill.OnTimer")
	}
	guest.Reply.Put(change.action, abi.HasTime, change.Time, "", string(rune(change.Clock))+change.Tag, "")
	p.doubts.note(change)
	return nil
}
