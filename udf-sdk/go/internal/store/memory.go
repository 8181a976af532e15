package store

import (
	"cmp"
	"slices"
	"strings"

	"wasmill/internal/abi"
)

// Memory is one named state of one key, which answers requests as the host does.
type Memory struct {
	// NumberKeys says that a map's keys are i64, and are ordered as such.
	NumberKeys bool

	// A map's or a value's in key order, or a list's with no keys.
	entries []entry
}

type entry struct{ key, value string }

// Answer carries out a well-formed request.
func (m *Memory) Answer(request []byte) (answer []byte) {
	body := request[4:]
	switch abi.Action(request[0]) {
	case abi.StateGet:
		if at, found := m.find(body); found {
			return append([]byte{1}, m.entries[at].value...)
		}
	case abi.StatePut:
		key, value := abi.CutItem(body)
		at, found := m.find(key)
		if !found {
			m.entries = slices.Insert(m.entries, at, entry{key: string(key)})
		}
		m.entries[at].value = string(value)
	case abi.StateRemove:
		if at, found := m.find(body); found {
			m.entries = slices.Delete(m.entries, at, at+1)
			return []byte{1}
		}
	case abi.StateCount:
		return le.AppendUint64(nil, uint64(len(m.entries)))
	case abi.StateClear:
		m.entries = nil
	case abi.StateAppend:
		m.entries = append(m.entries, entry{value: string(body)})
	case abi.StateRange:
		start := le.Uint64(body)
		for _, item := range m.between(start, start+uint64(le.Uint32(body[8:]))) {
			answer = abi.AppendItem(answer, item.value)
		}
	case abi.StateTrim:
		m.entries = m.between(le.Uint64(body), le.Uint64(body[8:]))
	case abi.StateScan:
		start := m.scanStart(body[4], body[5:])
		for _, entry := range m.between(start, start+uint64(le.Uint32(body))) {
			answer = abi.AppendItem(abi.AppendItem(answer, entry.key), entry.value)
		}
	}
	return answer
}

func (m *Memory) between(start, end uint64) []entry {
	end = min(end, uint64(len(m.entries)))
	return m.entries[min(start, end):end]
}

func (m *Memory) scanStart(origin byte, key []byte) uint64 {
	if origin == abi.ScanStart {
		return 0
	}
	at, found := m.find(key)
	if found && origin == abi.ScanAfter {
		at++
	}
	return uint64(at)
}

func (m *Memory) find(key []byte) (int, bool) {
	return slices.BinarySearchFunc(m.entries, key, func(e entry, key []byte) int {
		if m.NumberKeys {
			return cmp.Compare(int64(le.Uint64([]byte(e.key))), int64(le.Uint64(key)))
		}
		return strings.Compare(e.key, string(key))
	})
}
