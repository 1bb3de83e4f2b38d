//go:build !windows

package render

// enableEscapes reports whether the terminal takes escape sequences.
func enableEscapes(uintptr) bool { return true }
