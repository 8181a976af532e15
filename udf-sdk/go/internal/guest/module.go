// Package guest is the module as the host sees it: its manifest, its calls and their replies.
package guest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"wasmill/internal/abi"
)

// Function is one entry of the manifest, and the way to open it.
type Function struct {
	Name         string   `json:"name"`
	Kind         string   `json:"kind"`
	Input        string   `json:"input"`
	Output       string   `json:"output"`
	Outputs      []Output `json:"outputs,omitempty"`
	State        string   `json:"state,omitempty"`
	States       []State  `json:"states,omitempty"`
	StateVersion *uint32  `json:"state_version,omitempty"`
	MigratesFrom []uint32 `json:"migrates_from,omitempty"`
	Associative  bool     `json:"associative,omitempty"`
	Merge        bool     `json:"merge,omitempty"`

	Open   func(config []byte, files map[string][]byte) error `json:"-"`
	Handle func(op abi.Op, in *abi.Reader)                    `json:"-"`
}

// Output is a named output.
type Output struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// State is a named state.
type State struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Key      string `json:"key,omitempty"`
	Type     string `json:"type"`
	Migrates bool   `json:"migrates,omitempty"`
}

var functions = []*Function{}

// Register adds a function to the module. They are kept by name, so that every instance numbers
// them alike, whatever the order in which it registers them.
func Register(function *Function) {
	at, taken := slices.BinarySearchFunc(functions, function.Name, func(f *Function, name string) int {
		return strings.Compare(f.Name, name)
	})
	if taken {
		Fail(fmt.Sprintf("two functions are named `%s`", function.Name))
	}
	functions = slices.Insert(functions, at, function)
}

// Manifest describes the module.
func Manifest() []byte {
	if len(functions) == 0 {
		Fail("the module has no functions; register them in `init`, since `main` is not run")
	}
	manifest, err := json.Marshal(map[string]any{"abi": abi.Version, "functions": functions})
	if err != nil {
		Fail(err.Error())
	}
	return manifest
}

// Call runs one operation, and returns a reply that is valid until the next call.
func Call(function int, op abi.Op, input []byte) []byte {
	if op == abi.Open {
		open(functions[function], abi.NewReader(input))
	} else {
		Reply.Len = 0
		functions[function].Handle(op, abi.NewReader(input))
	}
	return Reply.Bytes()
}

func open(function *Function, in *abi.Reader) {
	Reply = abi.Writer{Limit: math.MaxInt32, Full: overflow}
	config, files := []byte("{}"), map[string][]byte{}
	for in.Next() {
		switch in.Tag {
		case abi.Config:
			config = in.Value()
		case abi.File:
			files[string(in.Key())] = bytes.Clone(in.Value())
		case abi.ReplyLimit:
			Reply.Limit = int(in.Number())
		}
	}
	Begin(0)
	if err := Protect(func() error { return function.Open(config, files) }); err != nil {
		Refuse(err)
	}
}

func overflow() {
	size := fmt.Sprint(Reply.Limit, " bytes")
	if Reply.Limit%(1<<20) == 0 {
		size = fmt.Sprint(Reply.Limit>>20, "MiB")
	}
	Fail("the record's output passed the `max_output` limit of " + size)
}
