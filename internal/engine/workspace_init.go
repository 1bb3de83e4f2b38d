package engine

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/example"
)

// Examples lists the fictional workspaces that [Engine.InitWorkspace] can copy.
func Examples() []string { return example.Names() }

// InitWorkspace makes dir a workspace, as [workspace.Init] does: a copy of the
// example of that name, or, if name is "", one of whatever dir holds.
func (e *Engine) InitWorkspace(ctx context.Context, dir, name string) (workspace.InitReport, error) {
	var from fs.FS
	if name != "" {
		var err error
		if from, err = example.FS(name); err != nil {
			return workspace.InitReport{}, err
		}
	}
	return workspace.Init(ctx, e.host.Path(dir), from)
}

// copyExample makes the store's copy of the example beside its place and then
// moves it there, so that no process sees a part of one.
func (e *Engine) copyExample(ctx context.Context) error {
	dir := e.exampleDir()
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return fmt.Errorf("copy the example: %w", err)
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".draft-")
	if err != nil {
		return fmt.Errorf("copy the example: %w", err)
	}
	defer os.RemoveAll(draft)
	if _, err := e.InitWorkspace(ctx, draft, exampleName); err != nil {
		return err
	}
	if err := os.Rename(draft, dir); err != nil {
		if _, absent := os.Lstat(dir); absent != nil { // else another process was first
			return fmt.Errorf("copy the example: %w", err)
		}
	}
	return nil
}
