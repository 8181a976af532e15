// Reads JSON events such as {"user":"u1","amount":250,"ts":1700000000000}.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"wasmill"
)

func init() {
	wasmill.FlatMap("parse", parse)
	wasmill.Reduce("add", add, wasmill.Associative())
}

func main() {}

// event is a map because a struct would let a field be missing, and take "Amount" for "amount".
type event map[string]json.RawMessage

func parse(_ *wasmill.Context, e event, out *wasmill.Collector[int64]) error {
	var user string
	var amount, ts int64
	if err := cmp.Or(e.read("user", &user), e.read("amount", &amount), e.read("ts", &ts)); err != nil {
		return err
	}
	out.Record().Key(user).Time(ts).Emit(amount)
	return nil
}

func (e event) read(name string, target any) error {
	value, found := e[name]
	if !found || string(value) == "null" {
		return fmt.Errorf("missing field `%s`", name)
	}
	if err := json.Unmarshal(value, target); err != nil {
		return fmt.Errorf("field `%s`: %w", name, err)
	}
	return nil
}

func add(total, next int64) (int64, error) {
	sum := total + next
	if (sum > total) != (next > 0) {
		return 0, errors.New("the sum does not fit in an i64")
	}
	return sum, nil
}
