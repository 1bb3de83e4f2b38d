package engine

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/workspace"
)

func TestTheExampleIsCopiedOnce(t *testing.T) {
	store := t.TempDir()
	first := func() error {
		e := &Engine{host: session.Host{StoreDir: store}}
		dir, err := e.example(t.Context())
		if err != nil {
			return err
		}
		f, err := os.CreateTemp(filepath.Join(dir, workspace.Artifacts), "")
		if err != nil {
			return err
		}
		return f.Close()
	}
	const users = 6
	var all errgroup.Group
	for range users {
		all.Go(first)
	}
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
	copies, _ := os.ReadDir(filepath.Join(store, "workspaces"))
	kept, _ := os.ReadDir(filepath.Join(store, "workspaces", exampleName, workspace.Artifacts))
	if len(copies) != 1 || len(kept) != users {
		t.Errorf("the store has %v, with %d of %d files", copies, len(kept), users)
	}
}
