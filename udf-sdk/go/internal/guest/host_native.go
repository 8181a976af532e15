//go:build !wasip1

package guest

// Fail panics, since a native test has no host to trap in.
func Fail(reason string) { panic(Trap(reason)) }

// AskState stands for the host's import. The SDK's own tests set it.
var AskState func(request, buffer []byte) []byte
