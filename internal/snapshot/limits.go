package snapshot

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/run"
)

// The limits of one snapshot. They bind a folder that is recorded and a tree
// that is read alike; in a tree, a shared subtree counts each time it is used.
const (
	// MaxEntries bounds the number of files, links and folders.
	MaxEntries = 1_000_000
	// MaxTotalSize bounds the sum of the files' sizes.
	MaxTotalSize = 8 << 30
	// MaxFileSize bounds one file. Take skips a larger one with a warning.
	MaxFileSize = 512 << 20
	// MaxDepth bounds the number of names in a path.
	MaxDepth = 256
	// MaxIgnoreSize bounds the sum of the sizes of the ignore files.
	MaxIgnoreSize = 8 << 20
)

const (
	// partSize is the length of every blob of a file but the last.
	partSize = 1 << 20
	// maxParts bounds the blobs that a snapshot's files name. Take stays below it.
	maxParts = MaxEntries + MaxTotalSize/partSize
	// maxPathBytes bounds the sum of the lengths of the paths in one diff.
	maxPathBytes = 256 * MaxEntries
)

// ErrTooLarge is wrapped by the error for a folder or tree that is over a limit.
var ErrTooLarge = errors.New("too large for a snapshot")

var errFileSize = fmt.Errorf("it is larger than %d MiB", MaxFileSize>>20)

// An extent measures a snapshot, or part of one, in each way that is limited.
type extent struct {
	entries, bytes, parts, ignoreBytes int64
	depth                              int
}

func maxExtent() extent {
	return extent{entries: MaxEntries, bytes: MaxTotalSize, parts: maxParts, ignoreBytes: MaxIgnoreSize, depth: MaxDepth}
}

// extentOf measures one entry, without what is below it.
func extentOf(e *run.Entry) extent {
	if e.Kind != run.KindFile {
		return extent{entries: 1}
	}
	// The cap keeps a forged size from overflowing a sum.
	return extent{entries: 1, bytes: min(e.Size, MaxTotalSize+1), parts: int64(len(e.Parts))}
}

func (x *extent) add(y extent) {
	x.entries += y.entries
	x.bytes += y.bytes
	x.parts += y.parts
	x.ignoreBytes += y.ignoreBytes
	x.depth = max(x.depth, y.depth)
}

func (x extent) within(limit extent) error {
	var excess string
	switch {
	case x.entries > limit.entries:
		excess = humanize.Comma(limit.entries) + " files and folders"
	case x.bytes > limit.bytes:
		excess = sizeText(limit.bytes) + " of files"
	case x.parts > limit.parts:
		excess = humanize.Comma(limit.parts) + " parts of files"
	case x.ignoreBytes > limit.ignoreBytes:
		excess = sizeText(limit.ignoreBytes) + " of ignore files"
	case x.depth > limit.depth:
		excess = fmt.Sprintf("%d levels of folders", limit.depth)
	default:
		return nil
	}
	return fmt.Errorf("%w: more than %s", ErrTooLarge, excess)
}

func sizeText(n int64) string { return humanize.IBytes(uint64(n)) }
