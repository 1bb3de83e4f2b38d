package session

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/retake/retake/internal/settings"
	"github.com/retake/retake/internal/store"
)

// A Host is what sessions need of the machine.
type Host struct {
	Store *store.Store
	// StoreDir holds the store. It is in no snapshot, and hidden from a sandbox.
	StoreDir string
	// Scratch is where sandboxes keep their folders.
	Scratch string
	// Dir and Env are the user's current folder and environment.
	Dir string
	Env []string
}

// OpenHost opens the store at location or, if that is empty, where the settings
// of dir and env say. The caller closes it.
func OpenHost(ctx context.Context, dir string, env []string, location string, open func(context.Context, string) (*store.Store, error)) (Host, error) {
	s := settings.Load(dir, env)
	if location == "" {
		var err error
		if location, err = s.Store(); err != nil {
			return Host{}, err
		}
	}
	if scheme, _, isURL := strings.Cut(location, "://"); isURL {
		return Host{}, fmt.Errorf("the store must be a folder: this version cannot open a %s:// URL", scheme)
	}
	if rest, ok := strings.CutPrefix(location, "~/"); ok { // no shell expands it in a .env file
		location = filepath.Join(s.Home(), rest)
	}
	if !filepath.IsAbs(location) {
		location = filepath.Join(dir, location)
	}
	location = filepath.Clean(location)
	opened, err := open(ctx, location)
	return Host{Store: opened, StoreDir: location, Scratch: filepath.Join(location, "scratch"), Dir: dir, Env: env}, err
}
