package tools

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A batch is some entries of one folder, none of them a folder. If err is set the
// folder could not be listed.
type batch struct {
	folder  string
	entries []fs.DirEntry
	err     error
}

// batchSize shares a large folder among workers, at the cost of opening it for each batch.
const batchSize = 128

// walk visits what is visible at or below a resolved path: a folder's files by
// name, then its folders. It follows no link.
func (v *view) walk(ctx context.Context, name string, info fs.FileInfo, visit func(batch)) error {
	if !info.IsDir() {
		visit(batch{folder: path.Dir(name), entries: []fs.DirEntry{fs.FileInfoToDirEntry(info)}})
		return nil
	}
	for todo := []string{name}; len(todo) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		name, todo = todo[len(todo)-1], todo[:len(todo)-1]
		entries, err := v.entries(name)
		if err != nil {
			visit(batch{folder: name, err: cause(err)})
			continue
		}
		for _, e := range slices.Backward(entries) {
			if e.IsDir() {
				todo = append(todo, join(name, e.Name()))
			}
		}
		for files := range slices.Chunk(slices.DeleteFunc(entries, fs.DirEntry.IsDir), batchSize) {
			visit(batch{folder: name, entries: files})
		}
	}
	return nil
}

// entries returns what is visible in a folder, by name. Only their names and types may be used.
func (v *view) entries(name string) ([]fs.DirEntry, error) {
	f, err := v.openFolder(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return v.visible(name, entries), err
}
