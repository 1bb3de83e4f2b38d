package store

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
)

// Bounds on one transaction of Put or GC, so that other writers wait only briefly.
const (
	batchBlobs = 1024
	batchBytes = 8 << 20
)

// Put stores the blobs that are not stored yet. All of them, and what the trees
// among them name, are safe from GC while the run is live; after that they last
// if an event or the metadata reaches them. Put does not keep their Data.
func (w *Writer) Put(ctx context.Context, blobs []run.Blob) error {
	if err := w.put(ctx, blobs); err != nil {
		return fmt.Errorf("store the files of run %q: %w", w.id, err)
	}
	return nil
}

func (w *Writer) put(ctx context.Context, blobs []run.Blob) error {
	if w.closed.Load() {
		return errClosed
	}
	blobs, err := w.absent(ctx, blobs)
	if err != nil {
		return err
	}
	// One batch is committed while the next is compressed.
	var committing errgroup.Group
	for len(blobs) > 0 && err == nil {
		n := batchLength(blobs, func(b run.Blob) int { return len(b.Data) })
		var packed []Packed
		packed, err = w.packAll(ctx, blobs[:n])
		if failed := committing.Wait(); failed != nil {
			return failed
		}
		if blobs = blobs[n:]; err == nil {
			committing.Go(func() error { return w.lease.Commit(ctx, Change{Blobs: packed}) })
		}
	}
	if failed := committing.Wait(); failed != nil {
		return failed
	}
	return err
}

// batchLength says how many blobs go in the next transaction.
func batchLength[B any](blobs []B, size func(B) int) int {
	total := 0
	for i, b := range blobs {
		if total += size(b); i == batchBlobs || i > 0 && total > batchBytes {
			return i
		}
	}
	return len(blobs)
}

// absent pins blobs and their likes, and returns those to be stored, each once.
// The pins come first, so that a blob found to be there stays there.
func (w *Writer) absent(ctx context.Context, blobs []run.Blob) ([]run.Blob, error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	hashes := make([]run.Hash, len(blobs))
	for i, b := range blobs {
		if len(b.Data) > run.MaxBlob {
			return nil, tooLarge("a blob", len(b.Data), run.MaxBlob)
		}
		if hashes[i] = b.Hash; !b.Like.IsZero() {
			hashes = append(hashes, b.Like)
		}
	}
	if err := w.lease.Pin(ctx, hashes); err != nil {
		return nil, err
	}
	stored, err := w.store.backend.Has(ctx, hashes[:len(blobs)])
	if err != nil {
		return nil, err
	}
	var absent []run.Blob
	seen := map[run.Hash]bool{}
	for i, b := range blobs {
		if !stored[i] && !seen[b.Hash] {
			absent, seen[b.Hash] = append(absent, b), true
		}
	}
	return absent, nil
}

func (w *Writer) packAll(ctx context.Context, blobs []run.Blob) ([]Packed, error) {
	packed := make([]Packed, len(blobs))
	var next atomic.Int64
	var workers errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(blobs)) {
		workers.Go(func() error {
			for i := int(next.Add(1)) - 1; i < len(blobs) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				b := blobs[i]
				if run.Sum(b.Data) != b.Hash {
					return fmt.Errorf("the content given for blob %.12s has another hash", b.Hash)
				}
				packed[i] = w.packBlob(ctx, b)
				packed[i].Tree = isTree(b.Data)
			}
			return ctx.Err()
		})
	}
	return packed, workers.Wait()
}

func (w *Writer) packBlob(ctx context.Context, b run.Blob) Packed {
	if !b.Like.IsZero() && len(b.Data) > 2*minCopied {
		// Like is only a hint, so one that cannot be read is passed over.
		if base, err := w.reader.Load().read(ctx, b.Like); err == nil {
			if d := delta.Diff(base.data, b.Data, delta.Coarse); d.Copied() >= len(b.Data)/2 && base.chain.takes(d) {
				return w.store.codec.against(b.Hash, b.Like, d)
			}
		}
	}
	return w.store.codec.whole(b.Hash, b.Data)
}

// isTree goes by content alone, since one blob may serve as a file, a request and a tree.
func isTree(content []byte) bool {
	_, err := run.DecodeTree(content)
	return err == nil
}
