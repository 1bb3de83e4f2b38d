package memory

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
)

// A rewrite gives a memory's file a new text, and perhaps a new path.
type rewrite struct {
	from, to string
	header   *header
}

// write prepares every file before it replaces any, so that a refusal or a full
// disk changes nothing. A memory is at all times in one whole file.
func write(root *os.Root, rewrites []rewrite) error {
	drafts := make([]string, 0, len(rewrites))
	defer func() {
		for _, draft := range drafts {
			_ = root.Remove(draft) // most have been renamed
		}
	}()
	for _, r := range rewrites {
		text, err := r.header.text()
		if err != nil {
			return fmt.Errorf("%s: %w", r.from, err)
		}
		if err := r.makeWay(root); err != nil {
			return err
		}
		// No tool sees a file with such a name, which is not Markdown.
		draft := path.Join(path.Dir(r.to), "."+rand.Text()+".tmp")
		drafts = append(drafts, draft)
		if err := writeLike(root, draft, r.from, text); err != nil {
			return fmt.Errorf("write %s: %w", r.to, err)
		}
	}
	for i, r := range rewrites {
		// The new text comes first: in a later folder, a candidate's old text would be believed.
		if err := root.Rename(drafts[i], r.from); err != nil {
			return err
		}
		if r.to != r.from {
			if err := root.Rename(r.from, r.to); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeWay makes sure that a file which is to move has a real folder to go to, and replaces nothing there.
func (r rewrite) makeWay(root *os.Root) error {
	if r.to == r.from {
		return nil
	}
	folder := path.Dir(r.to)
	if err := root.Mkdir(folder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := root.Lstat(folder); err != nil {
		return err
	} else if !info.IsDir() {
		return fmt.Errorf("%s must be a folder, and not a link or a file", folder)
	}
	_, err := root.Lstat(r.to)
	if err == nil {
		return fmt.Errorf("%s is in the way: move it, or rename the memory", r.to)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// writeLike makes a file with the permissions of another, and waits until it is on the disk.
func writeLike(root *os.Root, name, like, text string) error {
	info, err := root.Lstat(like)
	if err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Chmod(info.Mode().Perm()), f.Sync(), f.Close())
}
