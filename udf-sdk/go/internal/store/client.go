// Package store reaches the bytes of a named state: the host's in a job, or its own in a unit test.
package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"runtime"

	"wasmill/internal/abi"
	"wasmill/internal/guest"
)

// Pages start small, so that a loop which ends early reads little.
const (
	firstPage  = 16
	pageGrowth = 4
	maxPage    = 4096
)

var le = binary.LittleEndian

// Client makes the requests on one named state. Until it is connected, Memory answers them.
type Client struct {
	Memory Memory

	connected       bool
	index           uint8
	request, answer []byte
	// How many writes there were. An iteration that sees this change drops the rest of its page.
	writes int
}

// Connect sends further requests to the host, for the state with this index.
func (c *Client) Connect(index uint8) { c.connected, c.index = true, index }

// ConnectMerged makes c read what the accumulator of a merge has for own, if that is connected.
func (c *Client) ConnectMerged(own *Client) {
	c.connected, c.index = own.connected, own.index|abi.MergedState
}

// Get returns a key's value, which is valid until the next request. A value state's key is empty.
func (c *Client) Get(key string) (value []byte, found bool) {
	answer := c.ask(append(c.start(abi.StateGet), key...))
	if len(answer) == 0 {
		return nil, false
	}
	return answer[1:], true
}

// Put sets a key's value.
func (c *Client) Put(key, value string) {
	c.write(append(abi.AppendItem(c.start(abi.StatePut), key), value...))
}

// Remove removes a key, and reports whether it was there.
func (c *Client) Remove(key string) bool {
	return len(c.write(append(c.start(abi.StateRemove), key...))) > 0
}

// Count returns the number of items or entries.
func (c *Client) Count() int { return int(le.Uint64(c.ask(c.start(abi.StateCount)))) }

// Clear removes everything.
func (c *Client) Clear() { c.write(c.start(abi.StateClear)) }

// Append adds an item to a list.
func (c *Client) Append(item string) { c.write(append(c.start(abi.StateAppend), item...)) }

// Trim keeps a list's items from start to just before end. Neither is negative.
func (c *Client) Trim(start, end int) {
	c.write(le.AppendUint64(le.AppendUint64(c.start(abi.StateTrim), uint64(start)), uint64(end)))
}

// Page returns up to most items of a list from start on, for abi.CutItem. It is empty at the end.
func (c *Client) Page(start, most int) []byte {
	request := le.AppendUint64(c.start(abi.StateRange), uint64(start))
	return bytes.Clone(c.ask(le.AppendUint32(request, uint32(min(most, maxPage)))))
}

// Items yields a list's positions and items.
func (c *Client) Items() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		position := 0
		c.paginate(func(most int) []byte { return c.Page(position, most) }, func(page []byte) ([]byte, bool) {
			item, rest := abi.CutItem(page)
			position++
			return rest, yield(position-1, item)
		})
	}
}

// Entries yields a map's keys and values. The origin is abi.ScanStart with no key, or abi.ScanAt.
func (c *Client) Entries(origin byte, key string) iter.Seq2[[]byte, []byte] {
	return func(yield func([]byte, []byte) bool) {
		origin, key := origin, []byte(key)
		c.paginate(func(most int) []byte {
			request := le.AppendUint32(c.start(abi.StateScan), uint32(most))
			return bytes.Clone(c.ask(append(append(request, origin), key...)))
		}, func(page []byte) ([]byte, bool) {
			origin = abi.ScanAfter
			key, page = abi.CutItem(page)
			value, rest := abi.CutItem(page)
			return rest, yield(key, value)
		})
	}
}

// paginate fetches pages until one is empty, and has visit take one element at a time from them.
func (c *Client) paginate(fetch func(most int) []byte, visit func(page []byte) (rest []byte, more bool)) {
	for most := firstPage; ; {
		page, writes := fetch(most), c.writes
		if len(page) == 0 {
			return
		}
		for len(page) > 0 && c.writes == writes {
			var more bool
			if page, more = visit(page); !more {
				return
			}
		}
		if c.writes == writes {
			most = min(most*pageGrowth, maxPage)
		} else {
			// A loop that writes is likely to do so again.
			most = 1
		}
	}
}

func (c *Client) start(action abi.Action) []byte {
	request := append(c.request[:0], byte(action), c.index, 0, 0)
	if c.connected {
		le.PutUint16(request[2:], uint16(guest.Reply.Input))
	}
	return request
}

func (c *Client) write(request []byte) []byte {
	c.writes++
	return c.ask(request)
}

func (c *Client) ask(request []byte) []byte {
	c.request = request
	switch {
	case c.connected:
		c.answer = guest.AskState(request, c.answer)
	case runtime.GOARCH == "wasm":
		panic("the named state leads nowhere; declare it with the function's wasmill.Named, and do not use it in Open")
	default:
		c.answer = c.Memory.Answer(request)
	}
	return c.answer
}
