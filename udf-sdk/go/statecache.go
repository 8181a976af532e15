package wasmill

import (
	"wasmill/internal/abi"
	"wasmill/internal/codec"
	"wasmill/internal/guest"
)

// Below this many bytes, encoding a state costs less than the calls that a broken-off UNSAVED does.
const minUnsaved = 256

// stateCache holds a process function's plain state between the events of a run, so that it is
// decoded once and, if it is large, encoded once.
//
// The function works on a copy. So a change in place lasts only with Set, and a failure undoes it.
type stateCache[S any] struct {
	states *codec.Codec[S]
	// Nil for a type that only JSON can copy, which is decoded for each Get and encoded for each Set.
	copier *codec.Copier[S]

	// The last known encoding, or nil if the key has no state.
	saved []byte
	// The state after the last event that succeeded, if loaded. The function has no reference into it.
	value  S
	loaded bool
	// Whether the function may have value itself, because no later event would use it.
	givesAway bool
	// The input whose UNSAVED stands for value, else -1, and where that frame is in the reply.
	unsavedInput, unsavedOffset int
}

func newStateCache[S any](states *codec.Codec[S]) *stateCache[S] {
	return &stateCache[S]{states: states, copier: codec.CopierFor[S]()}
}

// reset starts a run.
func (c *stateCache[S]) reset(saved []byte) {
	var zero S
	c.saved, c.value, c.loaded, c.unsavedInput = saved, zero, false, -1
}

// begin readies state for the event that in is at.
func (c *stateCache[S]) begin(state *State[S], in *abi.Reader) (err error) {
	state.Clear()
	state.changed, state.timers = false, state.timers[:0]
	if c.states.Aliased {
		ahead := *in
		_, continues := nextEvent(&ahead, 0)
		c.givesAway = c.copier == nil || !continues
	}
	if c.saved == nil {
		return nil
	}
	if !c.loaded {
		if c.value, err = readState(c.states, c.saved); err != nil {
			return err
		}
		c.loaded = true
	}
	state.present = true
	if c.states.Aliased {
		state.cache = c
	} else {
		state.value = c.value
	}
	return nil
}

// fetch gives state a value that it may change.
func (c *stateCache[S]) fetch(state *State[S]) {
	if c.givesAway && !c.isUnsaved() {
		var zero S
		state.value, c.value, c.loaded = c.value, zero, false
	} else {
		c.copier.Copy(&state.value, &c.value)
	}
	state.cache = nil
}

// save answers the event in hand with its state.
func (c *stateCache[S]) save(state *State[S]) error {
	if !state.present {
		guest.Reply.Put(abi.State, abi.Null, 0, "", "", "")
		c.reset(nil)
		return nil
	}
	saved, err := putState(c.states, &state.value)
	if err != nil {
		return err
	}
	if !c.givesAway {
		c.keep(state)
	}
	c.saved, c.loaded, c.unsavedInput = saved, !c.givesAway, -1
	return nil
}

func (c *stateCache[S]) isUnsaved() bool { return c.unsavedInput >= 0 }

func (c *stateCache[S]) canPostpone() bool { return len(c.saved) >= minUnsaved && c.copier != nil }

// postpone answers the record in hand with UNSAVED.
func (c *stateCache[S]) postpone(state *State[S]) {
	c.keep(state)
	c.unsavedInput, c.unsavedOffset = int(guest.Reply.Input), guest.Reply.Len
	guest.Reply.Put(abi.Unsaved, 0, 0, "", "", "")
}

// keep copies a value that was set, which may share memory with the function's variables.
func (c *stateCache[S]) keep(state *State[S]) {
	if !state.changed {
		return
	}
	// A copy that panics leaves neither the old value nor the new.
	c.loaded = false
	c.copier.Overwrite(&c.value, &state.value)
	c.loaded = true
}

// flush turns the previous record's UNSAVED into a STATE, and reports whether it could.
func (c *stateCache[S]) flush() bool {
	if !c.loaded {
		return false
	}
	data, _, err := c.states.Encode(&c.value)
	if err != nil {
		return false
	}
	guest.Amend(c.unsavedOffset, c.unsavedInput, func() {
		guest.Reply.Put(abi.State, 0, 0, "", data, "")
		c.saved = guest.Reply.Bytes()[guest.Reply.Len-len(data):]
	})
	c.unsavedInput = -1
	return true
}
