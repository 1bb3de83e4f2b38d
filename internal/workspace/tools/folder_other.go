//go:build !unix

package tools

import "os"

func (v *view) openFolder(name string) (*os.File, error) { return v.root.Open(name) }

// readStart is always false: this system has no quicker way to a file than the view's.
func readStart(*os.File, string, []byte) ([]byte, bool) { return nil, false }
