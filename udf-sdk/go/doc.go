// Package wasmill makes Go functions into a module for the Wasmill stream runtime.
//
// Register them in init, since main is never run:
//
//	func init() {
//		wasmill.FlatMap("split", split)
//		wasmill.Reduce("add", add, wasmill.Associative())
//	}
//
// A string is text, an int64 or int is an i64, a float64 is an f64, and a []byte is bytes. Any other
// type travels as JSON, through encoding/json. A pointer to any of these is nil for a null value.
//
// An error or a panic fails one record, and takes back its output, state and timers. The host may
// replace the instance between any two records, so what must last belongs in an accumulator, a
// [State] or a [NamedState].
package wasmill
