package guest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"wasmill/internal/abi"
)

// The host keeps no more of an error's text.
const maxReason = 8 << 10

var (
	// Reply is the answer to the call in hand. Its Input is also the host's cursor.
	Reply abi.Writer

	// Where the answers to the input in hand start.
	start int
	// The first Reject for the input in hand.
	rejected error
)

// Begin turns to the input frame with this index.
func Begin(index int) {
	Reply.Input, start = uint32(index), Reply.Len
}

// Amend replaces the frames from offset on, up to the answers to the input in hand, with those that
// write gives for an earlier input.
func Amend(offset, input int, write func()) {
	current, answers := int(Reply.Input), bytes.Clone(Reply.Bytes()[start:])
	Reply.Len = offset
	Begin(input)
	write()
	Begin(current)
	Reply.Append(answers)
}

// Reject fails the input in hand once its function returns, for callers that cannot return an error.
func Reject(err error) {
	if rejected == nil {
		rejected = err
	}
}

// Refuse takes back the answers to the input in hand, and fails it.
func Refuse(err error) {
	Reply.Len, rejected = start, nil
	var flags abi.Flags
	var traceback string
	if panicked, ok := errors.AsType[*panicError](err); ok && panicked.traceback != "" {
		flags, traceback = abi.HasKey, panicked.traceback
	}
	// Sprint survives an Error method that panics.
	reason := fmt.Sprint(err)
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "\uFFFD")
	Reply.Put(abi.Error, flags, 0, traceback, reason, "")
}

// Resume runs loop until it returns nil. After each error or panic it calls failed, and runs it again.
func Resume(loop func() error, failed func(error)) {
	for err := Protect(loop); err != nil; err = Protect(loop) {
		failed(err)
	}
}

// Each calls answer on every frame with this tag. An error or a panic fails that frame alone.
func Each(in *abi.Reader, tag abi.Tag, answer func() error) {
	Resume(func() error {
		for in.Next() {
			if in.Tag != tag {
				continue
			}
			Begin(in.Index)
			if err := answer(); err != nil {
				return err
			}
			if rejected != nil {
				return rejected
			}
		}
		return nil
	}, Refuse)
}

// Rejected is the error that Reject was given for the input in hand, if any.
func Rejected() error { return rejected }
