package snapshot

import (
	"io/fs"
	"time"
)

// A stamp is what the file system says of a file without reading it. A file
// whose settled stamp has not changed has not changed either.
type stamp struct {
	size         int64
	mtime, ctime int64 // in nanoseconds since 1970
	inode        uint64
	mode         fs.FileMode
}

// The longest time for which a file system may give every write one timestamp.
const (
	// fineTick covers a kernel's timer tick, which is at most 16 ms.
	fineTick = 20 * time.Millisecond
	// coarseTick covers file systems that keep whole seconds, or FAT's even ones.
	coarseTick = 2*time.Second + fineTick
)

// settled reports whether any write after now must change the stamp. Until then
// the file is what git calls racy, and is read each time.
func (s stamp) settled(now time.Time) bool {
	return time.Duration(now.UnixNano()-s.ctime) > tick(s.ctime) &&
		// Programs may set mtime to any date; one far ahead is as safe as one far back.
		time.Duration(now.UnixNano()-s.mtime).Abs() > tick(s.mtime)
}

func tick(timestamp int64) time.Duration {
	if timestamp%int64(time.Second) == 0 {
		return coarseTick
	}
	return fineTick
}
