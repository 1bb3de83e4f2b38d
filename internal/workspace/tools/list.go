package tools

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/workspace"
)

// maxFolders bounds the folders that a cut list names.
const maxFolders = 12

func (b *Box) listFiles(ctx context.Context, a arguments) (string, error) {
	v := b.view()
	name, info, err := v.find(a.text["path"])
	if err != nil {
		return "", err
	}
	var out strings.Builder
	var folders []string // of the files that did not fit
	label, from := b.labeller(v), max(a.number["from"], 1)
	total, last := 0, 0
	add := func(folder string, line func() string) {
		switch total++; {
		case total < from || ctx.Err() != nil:
		case out.Len() < maxOutput:
			out.WriteString(line())
			last = total
		case len(folders) == 0 || folders[len(folders)-1] != folder:
			folders = append(folders, folder)
		}
	}
	err = v.walk(ctx, name, info, func(found batch) {
		if found.err != nil {
			add(found.folder, func() string { return fmt.Sprintf("%s/ (cannot be listed: %v)\n", display(found.folder), found.err) })
		}
		for _, e := range found.entries {
			add(found.folder, func() string {
				file := join(found.folder, e.Name())
				line := fmt.Sprintf("%s (%s)", display(file), v.describe(file, e.Type()))
				if text := label(file); text != "" {
					return line + " " + note("%s", text)
				}
				return line + "\n"
			})
		}
	})
	switch {
	case err != nil || ctx.Err() != nil:
		return "", ctx.Err()
	case total == 0:
		out.WriteString(note("%s has no files", display(name)))
	case from > total:
		return "", fmt.Errorf("%s has %s, so the list cannot start from %d", display(name), units.Count(total, "file"), from)
	case last < total:
		out.WriteString(note("cut after file %d of %d; for the rest, call listFiles with from %d, or with one of their folders: %s",
			last, total, last+1, some(folders, maxFolders)))
	}
	return finish(out.String()), nil
}

// describe says in a few words what a file is.
func (v *view) describe(name string, kind fs.FileMode) string {
	target, info, err := v.resolve(name)
	switch {
	case kind&fs.ModeSymlink != 0 && err != nil:
		return "a link to nothing in the workspace"
	case kind&fs.ModeSymlink != 0:
		return "a link to " + display(target)
	case err != nil:
		return isUnreadable
	}
	text, obstacle := v.text(name, info)
	if obstacle != "" {
		return obstacle
	}
	return units.Count(countLines(text), "line")
}

// Why a file has no text.
const (
	isBinary     = "binary"
	isSpecial    = "not an ordinary file"
	isUnreadable = "unreadable"
)

// text returns the text of a file, or in a few words why it has none.
func (v *view) text(name string, info fs.FileInfo) (text, obstacle string) {
	switch {
	case !info.Mode().IsRegular():
		return "", isSpecial
	case info.Size() > workspace.MaxFile:
		return "", "too large at " + units.Size(info.Size())
	}
	data, err := fs.ReadFile(v, name)
	if err != nil {
		return "", isUnreadable
	}
	if text, ok := workspace.Text(data); ok {
		return text, ""
	}
	return "", isBinary
}

// countLines is the length of workspace.Lines.
func countLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(finish(text), "\n") + 1
}

// some joins the first paths, and counts the others.
func some(paths []string, most int) string {
	var shown []string
	for _, name := range paths[:min(len(paths), most)] {
		shown = append(shown, display(name))
	}
	if len(paths) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(shown, ", ")
}
