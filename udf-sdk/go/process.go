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
		cache:    newStateCache(withState[S](f)),
		out:      new(Collector[Out]).connect(abi.Record),
	}
	f.register(func(_ abi.Op, in *abi.Reader) {
		p.watermark, p.allowsUnsaved = math.MinInt64, false
		guest.Resume(func() error { return p.advance(in) }, p.fail)
	})
}

// process takes the runs of a process function.
type process[In, S, Out any] struct {
	onRecord func(*Context, In, *State[S], *Collector[Out]) error
	onTimer  func(*Context, Timer, *State[S], *Collector[Out]) error
	values   codec.Codec[In]
	out      *Collector[Out]

	ctx            Context
	key            string
	watermark, now int64
	allowsUnsaved  bool
	cache          *stateCache[S]
	state          State[S]
	doubts         doubts
	// Whether the host will discard the answers to the rest of the run.
	skipsRun bool
}

// doubts is what a run has done to its timers, which the host could not know when it made the call.
type doubts struct {
	// For each clock, whether a timer was set, and the earliest one.
	set       [2]bool
	earliest  [2]int64
	cancelled bool
}

func (d *doubts) note(change timerChange) {
	if change.action == abi.Cancel {
		d.cancelled = true
	} else if !d.set[change.Clock] || change.Time < d.earliest[change.Clock] {
		d.set[change.Clock], d.earliest[change.Clock] = true, change.Time
	}
}

func (d *doubts) due(clock Clock, now int64) bool { return d.set[clock] && d.earliest[clock] <= now }

// defers reports whether the host may have been wrong to send this event next.
func (d *doubts) defers(event abi.Tag, watermark, now int64) bool {
	return d.cancelled && event == abi.Timer || d.due(EventTime, watermark) || d.due(ProcessingTime, now)
}

// advance answers events until the end of the call, or until one fails.
func (p *process[In, S, Out]) advance(in *abi.Reader) error {
	for in.Next() {
		switch in.Tag {
		case abi.State:
			p.key, p.doubts, p.skipsRun = codec.KeepText(in.Key()), doubts{}, false
			p.cache.reset(in.Value())
		case abi.Watermark:
			p.watermark = in.Time()
		case abi.Clock:
			p.now, p.allowsUnsaved = in.Time(), string(in.Value()) == "\x01"
		case abi.Record, abi.Timer:
			if p.skipsRun {
				continue
			}
			guest.Begin(in.Index)
			if p.doubts.defers(in.Tag, p.watermark, p.now) {
				guest.Reply.Put(abi.Defer, 0, 0, "", "", "")
				p.skipsRun = true
			} else if err := p.answer(in); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *process[In, S, Out]) answer(in *abi.Reader) error {
	state := &p.state
	if err := p.cache.begin(state, in); err != nil {
		return err
	}
	if err := p.call(in); err != nil {
		return err
	}
	if err := guest.Rejected(); err != nil {
		return err
	}
	for _, change := range state.timers {
		if err := p.putTimer(change); err != nil {
			return err
		}
	}
	if !state.changed {
		if !p.cache.isUnsaved() {
			return nil
		}
		// The record after an UNSAVED owes the state even if it only read. That prolongs no ttl, since
		// a step with one allows no UNSAVED.
		state.value = p.cache.value
	}
	if p.allowsUnsaved && state.present && p.cache.canPostpone() && in.Tag == abi.Record && p.recordFollows(*in) {
		p.cache.postpone(state)
		return nil
	}
	return p.cache.save(state)
}

// recordFollows reports whether the run's next event is a record that will not be deferred.
func (p *process[In, S, Out]) recordFollows(in abi.Reader) bool {
	watermark, found := nextEvent(&in, p.watermark)
	return found && in.Tag == abi.Record && !p.doubts.defers(in.Tag, watermark, p.now)
}

// nextEvent moves to the run's next event, if it has one, and returns the watermark there.
func nextEvent(in *abi.Reader, watermark int64) (int64, bool) {
	for in.Next() && in.Tag != abi.State {
		switch in.Tag {
		case abi.Watermark:
			watermark = in.Time()
		case abi.Record, abi.Timer:
			return watermark, true
		}
	}
	return watermark, false
}

// fail gives the state as it was before the failed event, so that the host can keep the earlier answers.
func (p *process[In, S, Out]) fail(err error) {
	guest.Refuse(err)
	// If it cannot be encoded, the host runs those events one to a call, which finds the one to blame.
	p.skipsRun = p.cache.isUnsaved() && !p.cache.flush()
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
