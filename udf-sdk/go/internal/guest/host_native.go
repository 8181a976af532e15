//go:build !wasip1

package guest

// Fail panics, since a native test has no host to trap in.
func Fail(reason string) { panic(Trap(reason)) }
