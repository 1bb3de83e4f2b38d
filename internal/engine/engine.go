// Package engine holds Retake's use cases. Front ends call nothing else that
// reads or changes a store.
package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/settings"
	"github.com/retake/retake/internal/store"
)

// Config says where an engine works.
type Config struct {
	// Dir and Env are the user's current folder and environment.
	Dir string
	Env []string
	// Store is the store's location; if it is empty, the settings give it.
	Store string
	// OpenStore opens the store in a folder, making it if need be.
	OpenStore func(ctx context.Context, dir string) (*store.Store, error)
}

// An Engine serves one store. It is safe for concurrent use.
type Engine struct {
	host  session.Host
	store *store.Store
}

// storeDir returns the absolute path of the store's folder.
func (c Config) storeDir() (string, error) {
	dir := c.Store
	if dir == "" {
		var err error
		if dir, err = settings.Load(c.Dir, c.Env).Store(); err != nil {
			return "", err
		}
	}
	if scheme, _, isURL := strings.Cut(dir, "://"); isURL {
		return "", fmt.Errorf("the store must be a folder: this version cannot open a %s:// URL", scheme)
	}
	if rest, ok := strings.CutPrefix(dir, "~/"); ok { // no shell expands it in a .env file
		dir = filepath.Join(settings.Load(c.Dir, c.Env).Home(), rest)
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.Dir, dir)
	}
	return filepath.Clean(dir), nil
}

// Open opens the store.
func Open(ctx context.Context, c Config) (*Engine, error) {
	dir, err := c.storeDir()
	if err != nil {
		return nil, err
	}
	s, err := c.OpenStore(ctx, dir)
	if err != nil {
		return nil, err
	}
	host := session.Host{Store: s, StoreDir: dir, Scratch: filepath.Join(dir, "scratch"), Dir: c.Dir, Env: c.Env}
	return &Engine{host: host, store: s}, nil
}

// Close closes the store.
func (e *Engine) Close() error { return e.store.Close() }

// A Run is a stored run, whole.
type Run struct {
	Metadata run.Metadata
	Events   []run.Event
}

// Load returns the run that ref names: an id, a unique prefix, or "last".
func (e *Engine) Load(ctx context.Context, ref string) (Run, error) {
	m, err := e.store.Resolve(ctx, ref)
	if err != nil {
		return Run{}, err
	}
	events, err := e.store.Events(ctx, m.ID)
	return Run{m, events}, err
}

// Event returns the event that ref names, by number or id.
func (r Run) Event(ref string) (run.Event, error) {
	event, err := run.Find(r.Events, ref)
	if err != nil {
		return event, fmt.Errorf("run %q has %w", r.Metadata.ID, err)
	}
	return event, nil
}
