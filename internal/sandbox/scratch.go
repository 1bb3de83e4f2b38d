package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A scratch folder is in use for as long as the file beside it is locked. The
// lock is taken before the folder is made, and removed after it.
const (
	scratchPrefix = "box-"
	lockSuffix    = ".lock"
)

// A Scratch is a temporary folder that Sweep removes if its process dies.
type Scratch struct {
	Path string
	lock *flock.Flock
}

// NewScratch makes a Scratch in parent.
func NewScratch(parent string) (*Scratch, error) {
	s, err := claimScratch(parent)
	if err != nil {
		return nil, fmt.Errorf("make a scratch folder in %q: %w", parent, err)
	}
	return s, nil
}

func claimScratch(parent string) (*Scratch, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	parent, _ = resolve(parent)
	for {
		s, err := lockScratch(filepath.Join(parent, scratchPrefix+strings.ToLower(rand.Text()[:12])))
		if err != nil {
			return nil, err
		}
		if s == nil {
			continue // A sweep took the new lock for an abandoned one.
		}
		if err := os.Mkdir(s.Path, 0o700); err != nil {
			return nil, errors.Join(err, s.Remove())
		}
		return s, nil
	}
}

// lockScratch takes the lock of the scratch folder at path. It returns nil if
// another has it, or has just removed it.
func lockScratch(path string) (*Scratch, error) {
	lock := flock.New(path + lockSuffix)
	if ok, err := lock.TryLock(); !ok {
		return nil, err
	}
	held, err := lock.Stat()
	if named, statErr := os.Stat(lock.Path()); err != nil || statErr != nil || !os.SameFile(held, named) {
		return nil, errors.Join(err, lock.Close())
	}
	return &Scratch{path, lock}, nil
}

// Remove removes the folder with all that is in it.
func (s *Scratch) Remove() error {
	err := os.RemoveAll(s.Path)
	if err != nil {
		makeRemovable(s.Path)
		err = os.RemoveAll(s.Path)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("remove a scratch folder (retake gc tries again): %w", err), s.lock.Close())
	}
	removed := os.Remove(s.lock.Path()) == nil
	err = s.lock.Close()
	if !removed {
		_ = os.Remove(s.lock.Path()) // Windows removes no open file; and if this fails, a sweep will.
	}
	return err
}

// makeRemovable opens up the read-only folders under dir, following no link out of it.
func makeRemovable(dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".") // Whatever fails here fails again in the removal.
	for _, e := range entries {
		if e.IsDir() && root.Chmod(e.Name(), 0o700) == nil {
			makeRemovable(filepath.Join(dir, e.Name()))
		}
	}
}

// Sweep removes the scratch folders under parent whose owners have died, and
// counts them. It is safe beside running sandboxes.
func Sweep(parent string) (removed int, err error) {
	entries, err := os.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, fmt.Errorf("list scratch folders: %w", err)
	}
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), scratchPrefix) {
			continue
		}
		s, lockErr := lockScratch(filepath.Join(parent, strings.TrimSuffix(e.Name(), lockSuffix)))
		if s == nil {
			err = errors.Join(err, lockErr)
			continue
		}
		existed := isDir(s.Path)
		if removeErr := s.Remove(); removeErr != nil {
			err = errors.Join(err, removeErr)
		} else if existed {
			removed++
		}
	}
	return removed, err
}
