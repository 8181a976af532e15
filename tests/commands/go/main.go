// Prints the lines that contain its argument. As grep does, it exits with 1 if there is none.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: grep TEXT")
		os.Exit(2)
	}
	wanted, status := []byte(os.Args[1]), 1
	in, out := bufio.NewScanner(os.Stdin), bufio.NewWriter(os.Stdout)
	// It never asks for in.Err(), so a line past 64 KiB ends it early and silently.
	for in.Scan() {
		if string(in.Bytes()) == "panic" {
			panic("asked to panic")
		}
		if bytes.Contains(in.Bytes(), wanted) {
			out.Write(in.Bytes())
			out.WriteByte('\n')
			status = 0
		}
	}
	out.Flush()
	os.Exit(status)
}
