// Package example holds the workspaces that come with Retake. All are fictional.
package example

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

//go:embed carter-household
var examples embed.FS

// Names lists the examples.
func Names() []string {
	folders, _ := examples.ReadDir(".") // it is embedded
	names := make([]string, len(folders))
	for i, folder := range folders {
		names[i] = folder.Name()
	}
	return names
}

// FS returns the files of an example. It lacks the folders that are empty.
func FS(name string) (fs.FS, error) {
	if !slices.Contains(Names(), name) {
		return nil, fmt.Errorf("there is no example %q; choose from: %s", name, strings.Join(Names(), ", "))
	}
	return fs.Sub(examples, name)
}
