//go:build !amd64 && !arm64

package shell

// syscallFilter returns nil: there is no filter for this processor.
func syscallFilter() []byte { return nil }
