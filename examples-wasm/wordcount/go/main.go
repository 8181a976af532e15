// Splits lines into words, and adds up counts.
package main

import (
	"strings"

	"wasmill"
)

func init() {
	words := &splitter{}
	wasmill.FlatMap("split", words.split, wasmill.Config(words))
	wasmill.Reduce("add", add, wasmill.Associative())
}

// A module needs a main, but Wasmill never runs it.
func main() {}

// splitter holds the step's config.
type splitter struct {
	Lowercase bool `json:"lowercase"`
}

func (s *splitter) split(_ *wasmill.Context, line string, out *wasmill.Collector[int64]) error {
	if s.Lowercase {
		line = strings.ToLower(line)
	}
	for word := range strings.FieldsFuncSeq(line, isSpace) {
		out.EmitKeyed(word, 1)
	}
	return nil
}

func isSpace(r rune) bool {
	return r == ' ' || r == '\t' || r == '\n' || r == '\f' || r == '\r'
}

func add(total, next int64) (int64, error) {
	return total + next, nil
}
