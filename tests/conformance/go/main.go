// The functions that every SDK's conformance module has. ../basics.test.toml tests them.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"wasmill"
)

var errAsked = errors.New("asked to fail")

func init() {
	wasmill.Map("echo_text", echo[string])
	wasmill.Map("echo_i64", echo[int64])
	wasmill.Map("echo_f64", echo[float64])
	wasmill.Map("echo_bytes", echo[[]byte])
	g := &greeter{Times: 1}
	wasmill.FlatMap("greet", g.greet, wasmill.Config(g), wasmill.Open(g.check))
	wasmill.FlatMap("stamp", stamp)
	wasmill.Reduce("join", join)
}

func main() {}

func echo[T any](value T) (T, error) { return value, nil }

type greeter struct {
	Greeting *string `json:"greeting"`
	Times    int64   `json:"times"`
}

func (g *greeter) check(wasmill.Files) error {
	if g.Greeting == nil {
		return errors.New("config: missing field `greeting`")
	}
	return nil
}

// greet emits before it fails, so that the SDK has something to take back.
func (g *greeter) greet(_ *wasmill.Context, name string, out *wasmill.Collector[string]) error {
	slog.Info("greeting " + name)
	for range g.Times {
		out.Emit(*g.Greeting + " " + name)
	}
	switch name {
	case "bad":
		return errAsked
	case "crash":
		panic("asked to crash")
	case "spin":
		for {
		}
	case "flood":
		for filler := strings.Repeat("x", 1024); ; {
			out.Emit(filler)
		}
	}
	return nil
}

// stamp emits KEY@TIME under the value as its key, a millisecond later.
func stamp(ctx *wasmill.Context, value string, out *wasmill.Collector[string]) error {
	out.Record().Key(value).Time(ctx.Time + 1).Emit(fmt.Sprintf("%s@%d", ctx.Key, ctx.Time))
	return nil
}

func join(joined, next string) (string, error) {
	if next == "bad" {
		return "", errAsked
	}
	return joined + "," + next, nil
}
