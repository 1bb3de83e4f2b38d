package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// The folder of lock files, and the names within it. The system lets go of a
// lock when its process dies.
const (
	locksName   = "locks"
	setupLock   = "setup"
	gcLock      = "gc"
	leasePrefix = "lease-"
)

func lockPath(dir, name string) string {
	return filepath.Join(dir, locksName, filepath.Base(name))
}

// acquire waits for a lock.
func acquire(ctx context.Context, dir, name string) (*flock.Flock, error) {
	lock := flock.New(lockPath(dir, name), flock.SetPermissions(0o600))
	_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	return lock, err
}

// held reports whether a lease's process is alive. It asks for a shared lock,
// so that two who ask do not take each other for the holder.
func held(dir, name string) (bool, error) {
	lock := flock.New(lockPath(dir, name), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return !free, lock.Unlock()
}
