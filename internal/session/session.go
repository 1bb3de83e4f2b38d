// Package session puts a tape, snapshots, the proxy and a sandbox together for
// one run of a wrapped command.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/retake/retake/internal/console"
	"github.com/retake/retake/internal/proxy"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/tape"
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

// A Spec says what to run, and how.
type Spec struct {
	// Name is the new run's id; one is made up if it is empty.
	Name string
	// Args is the command. A replay or fork without one runs the recorded
	// command on the recorded files.
	Args []string
	// Ignore adds to the rules for what matching overlooks.
	Ignore []string
	// NoFiles turns snapshots off.
	NoFiles bool
	// Port is the proxy's, if the command's own settings name one.
	Port int

	// Allow, Network and NoSandbox loosen the confinement of a replay or fork.
	Allow              []string
	Network, NoSandbox bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Note is told what is about to happen, and Warn what has gone wrong. They
	// may be called from any goroutine.
	Note, Warn func(string)
}

// An Outcome is how a session ended.
type Outcome struct {
	// Run is the new run, or the one replayed. Its ID is empty if nothing was stored.
	Run  run.Metadata
	Exit console.Exit
	tape.Report
	// Files lists how a replay's folder differs at the end from the recorded one.
	Files []snapshot.Change
}

// straggleTime is how long a command may go on after it has diverged, to report
// the error in its own way. One that retries for ever is then stopped.
const straggleTime = 10 * time.Second

// newRun starts a run's metadata.
func newRun(spec Spec, command *run.Command) (run.Metadata, error) {
	m := run.Metadata{
		ID: cmp.Or(spec.Name, run.NewID()), CreatedAt: time.Now(), Workflow: run.WorkflowCommand,
		Status: run.StatusRunning, Command: command, Ignore: spec.Ignore,
	}
	return m, run.CheckID(m.ID)
}

func (h Host) create(ctx context.Context, m run.Metadata) (*store.Writer, error) {
	w, err := h.Store.Create(ctx, m)
	if errors.Is(err, store.ErrExists) {
		err = fmt.Errorf("%w; choose another --name, or remove it with: retake rm %s", err, m.ID)
	}
	return w, err
}

// openFolder opens, through path, the folder that the user knows as dir.
func (h Host) openFolder(path, dir string, warn func(string)) (*snapshot.Folder, error) {
	opts := snapshot.Options{Warn: warn}
	if rel, err := filepath.Rel(realPath(dir), realPath(h.StoreDir)); err == nil {
		if rel == "." {
			return nil, fmt.Errorf("the store is the command's folder, %s: give the store a folder of its own", dir)
		}
		opts.Exclude = []string{filepath.ToSlash(rel)}
	}
	return snapshot.Open(path, opts)
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// serve puts the tape behind a proxy on l. A replay has no upstreams.
func serve(ctx context.Context, l net.Listener, t *tape.Tape, to upstreams) (stop func()) {
	network := proxy.NewTransport()
	stopProxy := proxy.Serve(ctx, l, func(p run.Provider) http.RoundTripper {
		if to == nil {
			return t.Transport(p, nil)
		}
		return t.Transport(p, proxy.Upstream(p, to[p].URL, network))
	})
	return func() {
		stopProxy()
		network.CloseIdleConnections()
	}
}

func port(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

// joinRules returns the rules of both lists, each once.
func joinRules(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
