package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/engine"
)

func (a *app) export() *cobra.Command {
	var format, file string
	c := &cobra.Command{
		Use:   "export RUN [--format archive|json] [-o FILE]",
		Short: "Write a run to one portable file",
		Long: `Write a run to FILE, or else to stdout. An archive holds all of the run, files and
exact bytes too, and imports without loss. JSON is for other tools to read.`,
		Example: `  retake export bug -o bug.retake
  retake export bug --format json | jq '.events | length'`,
		Args: takes(1, 1), ValidArgsFunction: a.completeRuns(1),
		RunE: a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
			r, err := e.Load(ctx, args[0])
			if err != nil {
				return err
			}
			if format == "" {
				format = "archive"
				if strings.EqualFold(filepath.Ext(file), ".json") || a.json && (file == "" || file == "-") {
					format = "json"
				}
			}
			var write func(io.Writer) error
			switch format {
			case "archive":
				if a.json && (file == "" || file == "-") {
					return errors.New("an archive and --json cannot share stdout: add -o FILE")
				}
				write = func(w io.Writer) error { return e.WriteArchive(ctx, w, r) }
				if file == "" && isTerminal(a.Out) {
					file = r.Metadata.ID + ".retake"
				}
			case "json":
				write = func(w io.Writer) error { return e.WriteJSON(ctx, w, r, true) }
			default:
				return fmt.Errorf("--format is archive or json, not %q", format)
			}
			if file == "" || file == "-" {
				return write(a.Out)
			}
			if err := writeFile(file, write); err != nil {
				return fmt.Errorf("write %s: %w", file, err)
			}
			a.say(render.Good, "Exported %s to %s.", r.Metadata.ID, file)
			if a.json {
				return a.printJSON(map[string]string{"id": r.Metadata.ID, "file": file, "format": format})
			}
			return nil
		}),
	}
	c.Flags().StringVar(&format, "format", "", "`archive|json` (default archive, or json if FILE ends in .json)")
	c.Flags().StringVarP(&file, "output", "o", "", "the `FILE` to write")
	_ = c.RegisterFlagCompletionFunc("format", oneOf("archive", "json")) // the flag exists
	return c
}

// writeFile replaces a file only once its new content is whole. The file is
// private, as the store is.
func writeFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // a link, pipe or device is written through
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".retake-export-")
	if err != nil {
		return errors.Unwrap(err) // less the temporary name
	}
	defer os.Remove(f.Name())
	buffered := bufio.NewWriter(f)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
