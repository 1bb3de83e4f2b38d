package snapshot

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/run"
)

const (
	// batchSize and batchBlobs bound what one reader holds before it calls Put.
	batchSize  = 8 << 20
	batchBlobs = 4096
	// maxReaders bounds the goroutines that read files, and so the memory in batches.
	maxReaders = 8
)

// A job is some files of one folder that need reading.
type job struct {
	path  []string
	files []*item
	bytes int64
}

// A jobList groups a folder's files into jobs small enough to share out evenly.
type jobList struct {
	path []string
	jobs []job
}

func (l *jobList) add(it *item) {
	if len(l.jobs) == 0 || l.jobs[len(l.jobs)-1].bytes >= partSize {
		l.jobs = append(l.jobs, job{path: l.path})
	}
	j := &l.jobs[len(l.jobs)-1]
	j.files = append(j.files, it)
	j.bytes += it.Size
}

// digest does the jobs of a scan and seals its listings. A small change
// reaches the sink in one call.
func (f *Folder) digest(ctx context.Context, top *listing, jobs []job, sink Sink) error {
	var bytes int64
	for _, j := range jobs {
		bytes += j.bytes
	}
	last := &batch{sink: sink, turn: new(sync.Mutex)}
	readers := make([]reader, min(len(jobs), runtime.GOMAXPROCS(0), maxReaders))
	var next atomic.Int64
	group, groupCtx := errgroup.WithContext(ctx)
	for i := range readers {
		r := &readers[i]
		*r = reader{Folder: f, batch: batch{sink: sink, turn: last.turn}, capacity: int(min(bytes, batchSize))}
		group.Go(func() error {
			for n := int(next.Add(1)); n <= len(jobs); n = int(next.Add(1)) {
				if err := r.do(groupCtx, jobs[n-1]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, r := range readers {
		last.blobs = append(last.blobs, r.blobs...)
	}
	if err := top.seal(ctx, last); err != nil {
		return err
	}
	return last.flush(ctx)
}

// A batch gathers blobs for one call to a sink. With no sink it drops them.
type batch struct {
	sink  Sink
	turn  *sync.Mutex
	blobs []run.Blob
	bytes int
}

func (b *batch) add(blob run.Blob) {
	if b.sink != nil {
		b.blobs = append(b.blobs, blob)
		b.bytes += len(blob.Data)
	}
}

func (b *batch) flush(ctx context.Context) error {
	if len(b.blobs) == 0 {
		return nil
	}
	b.turn.Lock()
	defer b.turn.Unlock()
	blobs := b.blobs
	b.blobs, b.bytes = nil, 0
	return b.sink.Put(ctx, blobs)
}

// A reader hashes files on one goroutine.
type reader struct {
	*Folder
	batch
	// buf holds the Data of the batch's blobs. It is made with capacity.
	buf      []byte
	capacity int
}

func (r *reader) do(ctx context.Context, j job) error {
	d, err := r.reach(j.path)
	if err != nil {
		for _, it := range j.files {
			it.Kind = 0
		}
		return r.warnings.unreadable(slashed(j.path), err)
	}
	defer d.close()
	for _, it := range j.files {
		unreadable, err := r.read(ctx, d, it)
		if unreadable != nil {
			it.Kind = 0
			err = r.warnings.unreadable(slashed(child(j.path, it.Name)), unreadable)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reach opens a folder one name at a time, so that no link is followed.
func (f *Folder) reach(path []string) (dir, error) {
	d, err := f.top.sub(".")
	for ; err == nil && len(path) > 0; path = path[1:] {
		parent := d
		d, err = parent.sub(path[0])
		parent.close()
	}
	return d, err
}

// read fills in a file's item, and batches the parts that have changed. A file
// that changes meanwhile is recorded as it was read; its stamp is from before,
// so the next look reads it again.
func (r *reader) read(ctx context.Context, d dir, it *item) (unreadable, fatal error) {
	now := time.Now()
	f, st, err := d.open(it.Name)
	if err != nil {
		return err, nil
	}
	defer f.close()
	if st.size > MaxFileSize {
		return errFileSize, nil
	}
	old := it.Parts
	it.Mode, it.Size, it.Parts, it.stamp, it.unread = st.mode.Perm(), 0, nil, stamp{}, false
	for it.Size < st.size {
		data, err := r.room(ctx, int(min(st.size-it.Size, partSize)))
		if err != nil {
			return nil, err
		}
		n, err := io.ReadFull(f, data)
		if n > 0 {
			r.addPart(it, data[:n:n], old)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, nil
		} else if err != nil {
			return err, nil
		}
	}
	if st.settled(now) {
		it.stamp = st
	}
	return nil, nil
}

// room returns the next n free bytes of the buffer, sending the batch if need be.
func (r *reader) room(ctx context.Context, n int) ([]byte, error) {
	if cap(r.buf)-len(r.buf) < n || len(r.blobs) >= batchBlobs {
		if err := r.flush(ctx); err != nil {
			return nil, err
		}
		r.buf = slices.Grow(r.buf[:0], max(n, r.capacity))
	}
	return r.buf[len(r.buf):][:n], ctx.Err()
}

// addPart takes data, which room gave, as the file's next part.
func (r *reader) addPart(it *item, data []byte, old []run.Hash) {
	blob := run.Blob{Hash: run.Sum(data), Data: data}
	if len(old) > 0 {
		blob.Like = old[min(len(it.Parts), len(old)-1)]
	}
	it.Parts = append(it.Parts, blob.Hash)
	it.Size += int64(len(data))
	if blob.Hash != blob.Like && r.sink != nil {
		r.add(blob)
		r.buf = r.buf[:len(r.buf)+len(data)]
	}
}

// seal gives the listing and all below it their hashes, and batches the trees
// that have changed.
func (l *listing) seal(ctx context.Context, b *batch) error {
	l.items = slices.DeleteFunc(l.items, func(it item) bool { return it.Kind == 0 })
	for i := range l.items {
		if it := &l.items[i]; it.sub != nil {
			if err := it.sub.seal(ctx, b); err != nil {
				return err
			}
			it.Parts = []run.Hash{it.sub.hash}
		}
	}
	old := l.old
	l.old = nil
	if old != nil && slices.EqualFunc(l.items, old.items, func(a, b item) bool { return sameEntry(&a.Entry, &b.Entry) }) {
		l.hash = old.hash
		return nil
	}
	data := l.tree().Encode()
	l.hash = run.Sum(data)
	blob := run.Blob{Hash: l.hash, Data: data}
	if old != nil {
		blob.Like = old.hash
	}
	if b.add(blob); b.bytes >= batchSize {
		return b.flush(ctx)
	}
	return nil
}

func (l *listing) tree() run.Tree {
	tree := make(run.Tree, len(l.items))
	for i := range l.items {
		tree[i] = l.items[i].Entry
	}
	return tree
}
