package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/retake/retake/internal/run"
)

// Lock waits until nothing else writes in the workspace at dir, which [Find]
// returned, and keeps others out until release is called or the process dies. If
// it has to wait, it first calls waiting, which may be nil.
func Lock(ctx context.Context, dir string, waiting func()) (release func(), err error) {
	// The lock is on the folder itself, so it leaves no file, and no tool can remove it.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" { // which locks no folder
		lock = flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("retake-%.16s.lock", run.Sum([]byte(dir)))))
	}
	locked, err := lock.TryLock()
	if err == nil && !locked {
		if waiting != nil {
			waiting()
		}
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("wait for the workspace %s: %w", dir, err)
	}
	return func() { _ = lock.Unlock() }, nil // closing the descriptor frees it in any case
}
