package snapshot

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/retake/retake/internal/run"
)

// A listing is one folder as a look found it. Once sealed, it is never modified.
type listing struct {
	path []string
	// items is sorted by name.
	items []item
	hash  run.Hash
	rules rules
	// sifted says that rules exclude none of the items.
	sifted bool
	// old is the same folder in the look before, until the listing is sealed.
	old *listing
}

// An item is an entry of a listing. One with no Kind has been dropped.
type item struct {
	run.Entry
	// stamp is a file's stamp when it was read, if that was settled.
	stamp stamp
	sub   *listing
	// unread marks a file whose Parts are still those of its previous version.
	unread bool
}

const (
	// spanSize is the number of a folder's entries that one goroutine lists.
	spanSize = 256
	// soloEntries is the size up to which a walk is over before a second thread
	// would have woken.
	soloEntries = 128
)

// A scanner lists a folder and all below it, reading nothing but ignore files.
type scanner struct {
	*Folder
	start time.Time
	want  *target
	// spare holds a token for each extra goroutine at work.
	spare chan struct{}
	fail  context.CancelCauseFunc
	// parallel is set once the folder has proved big.
	parallel atomic.Bool

	mu    sync.Mutex
	total extent
	jobs  []job
}

// A visit is the scan of one folder.
type visit struct {
	*listing
	dir dir
	// wanted is the same folder in the snapshot that is being restored, and
	// wantedRules are that snapshot's own.
	wanted      *targetFolder
	wantedRules rules
	// ignored marks a folder that is listed only because the snapshot holds it.
	ignored bool
	tasks   sync.WaitGroup
}

// scan lists the folder, taking over from old the hashes of unchanged files,
// and returns the rest as jobs. With a target, it lists whatever that holds,
// and otherwise only what the target's ignore files let pass as well.
func (f *Folder) scan(ctx context.Context, old *listing, want *target) (*listing, []job, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &scanner{Folder: f, start: time.Now(), want: want, fail: fail, spare: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	v := &visit{listing: &listing{old: old}}
	if want != nil {
		v.wanted = want.folders[want.root]
	}
	if err := s.walk(ctx, f.top, ".", v); err != nil {
		return nil, nil, fmt.Errorf("list the folder: %w", bare(err))
	}
	return v.listing, s.jobs, context.Cause(ctx)
}

// spawn runs task on another goroutine if that pays and one is free, or else at once.
func (s *scanner) spawn(tasks *sync.WaitGroup, task func()) {
	if s.parallel.Load() {
		select {
		case s.spare <- struct{}{}:
			tasks.Go(func() {
				task()
				<-s.spare
			})
			return
		default:
		}
	}
	task()
}

// count adds to the total, and reports whether the scan may go on.
func (s *scanner) count(x extent, jobs ...job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(s.jobs, jobs...)
	if s.total.add(x); s.total.entries > soloEntries {
		s.parallel.Store(true)
	}
	err := s.total.within(s.limit)
	if err != nil {
		s.fail(fmt.Errorf("the folder is %w; list what to leave out in .retakeignore, or record with --no-files", err))
	}
	return err == nil
}

func (s *scanner) trouble(path []string, err error) {
	if err := s.warnings.unreadable(slashed(path), err); err != nil {
		s.fail(err)
	}
}

// walk fills in a visit to the named folder. It returns an error only if that
// folder itself cannot be listed.
func (s *scanner) walk(ctx context.Context, parent dir, name string, v *visit) (err error) {
	if v.dir, err = parent.sub(name); err != nil {
		return err
	}
	defer v.dir.close()
	names, err := v.dir.names(s.limit.entries)
	if err != nil {
		return err
	}
	if n := int64(len(names)); n > s.limit.entries {
		s.count(extent{entries: n})
		return nil
	}
	slices.Sort(names)
	// A name that is replaced while the folder is listed can come up twice.
	names = slices.Compact(names)
	s.addRules(v, names)

	v.items = make([]item, len(names))
	for i, name := range names {
		v.items[i].Name = name
	}
	for span := range slices.Chunk(v.items, spanSize) {
		if len(names) <= spanSize {
			s.examine(ctx, v, span)
		} else {
			s.spawn(&v.tasks, func() { s.examine(ctx, v, span) })
		}
	}
	v.tasks.Wait()
	return nil
}

// addRules puts a folder's own ignore files in force.
func (s *scanner) addRules(v *visit, names []string) {
	v.sifted = s.want == nil
	if s.noIgnoreFiles {
		return
	}
	for i, name := range ignoreNames() {
		if v.wanted != nil && v.wanted.patterns[i] != nil {
			v.wantedRules[i] = &ignoreFile{patterns: v.wanted.patterns[i], depth: len(v.path), outer: v.wantedRules[i]}
		}
		if _, ok := slices.BinarySearch(names, name); !ok {
			continue
		}
		var old *ignoreFile
		if v.old != nil {
			old = v.old.rules[i]
		}
		file, err := s.readIgnore(v, name, v.rules[i], old)
		if err != nil {
			s.trouble(child(v.path, name), err)
		} else if file != nil {
			v.rules[i] = file
		}
	}
}

// readIgnore returns an ignore file, which is old if nothing has changed. Like
// git, it overlooks one that is not a regular file.
func (s *scanner) readIgnore(v *visit, name string, outer, old *ignoreFile) (*ignoreFile, error) {
	st, err := v.dir.lstat(name)
	if err != nil || !st.mode.IsRegular() || !s.count(extent{ignoreBytes: st.size}) {
		return nil, err
	}
	if old != nil && old.stamp == st && old.outer == outer && old.depth == len(v.path) {
		return old, nil
	}
	f, st, err := v.dir.open(name)
	if err != nil {
		return nil, err
	}
	defer f.close()
	data, err := io.ReadAll(io.LimitReader(f, MaxIgnoreSize))
	if err != nil {
		return nil, err
	}
	file := &ignoreFile{patterns: parseIgnore(data), depth: len(v.path), outer: outer}
	if st.settled(s.start) {
		file.stamp = st
	}
	return file, nil
}

// examine fills in a span of a folder's items, and walks the folders among them.
func (s *scanner) examine(ctx context.Context, v *visit, span []item) {
	if ctx.Err() != nil {
		return
	}
	found := extent{depth: len(v.path) + 1}
	work := jobList{path: v.path}
	path := child(v.path, "")
	olds := v.old.from(span[0].Name)
	for i := range span {
		it := &span[i]
		for len(olds) > 0 && olds[0].Name < it.Name {
			olds = olds[1:]
		}
		var old *item
		if len(olds) > 0 && olds[0].Name == it.Name {
			old = &olds[0]
		}
		path[len(path)-1] = it.Name
		if err := s.describe(v, path, it, old); err != nil {
			s.trouble(path, err)
		}
		if it.Kind != 0 {
			found.entries++
			found.bytes += it.Size
		}
		if it.unread {
			work.add(it)
		}
	}
	if found.entries == 0 || !s.count(found, work.jobs...) {
		return
	}
	for i := range span {
		if it := &span[i]; it.Kind == run.KindDir && ctx.Err() == nil {
			s.spawn(&v.tasks, func() { s.descend(ctx, v, it) })
		}
	}
}

// from returns the items from the given name on.
func (l *listing) from(name string) []item {
	if l == nil {
		return nil
	}
	i, _ := slices.BinarySearchFunc(l.items, name, func(it item, name string) int { return strings.Compare(it.Name, name) })
	return l.items[i:]
}

// describe fills in an item, or leaves it dropped.
func (s *scanner) describe(v *visit, path []string, it, old *item) error {
	st, err := v.dir.lstat(it.Name)
	if !s.admits(v, path, st.mode.IsDir(), old) {
		return nil
	}
	switch {
	case err != nil:
		return err
	case st.mode.IsDir():
		it.Kind, it.Mode = run.KindDir, st.mode.Perm()
		it.sub = &listing{path: slices.Clone(path), rules: v.rules}
		if old != nil {
			it.sub.old = old.sub
		}
	case st.mode.Type() == fs.ModeSymlink:
		if it.Target, err = v.dir.readlink(it.Name); err != nil || it.Target == "" {
			return err
		}
		// Systems differ on a link's mode, and it means nothing.
		it.Kind, it.Mode = run.KindLink, fs.ModePerm
	case !st.mode.IsRegular():
		s.warnings.skip(slashed(path), "it is not a file, folder or link")
	case st.size > MaxFileSize:
		return errFileSize
	default:
		it.Kind, it.Mode, it.Size, it.unread = run.KindFile, st.mode.Perm(), st.size, true
		if old != nil && old.Kind == run.KindFile {
			it.Parts, it.stamp, it.unread = old.Parts, old.stamp, old.stamp != st
		}
	}
	return nil
}

// admits reports whether a path belongs in the listing.
func (s *scanner) admits(v *visit, path []string, isDir bool, old *item) bool {
	name := path[len(path)-1]
	switch {
	case protectedName(name, isDir) || s.excluded.cover(path):
		return false
	case v.wanted != nil && find(v.wanted.tree, name) != nil:
		return true
	case v.ignored || v.wantedRules.ignore(path, isDir):
		return false
	case old != nil && (old.Kind == run.KindDir) == isDir && v.old.sifted && v.old.rules == v.rules:
		return true
	}
	return !v.rules.ignore(path, isDir)
}

// descend walks a folder's item. A folder that cannot be listed counts as empty.
func (s *scanner) descend(ctx context.Context, parent *visit, it *item) {
	v := &visit{listing: it.sub, wantedRules: parent.wantedRules}
	if parent.wanted != nil {
		if e := find(parent.wanted.tree, it.Name); e != nil {
			v.ignored = parent.ignored || parent.rules.ignore(v.path, true) || parent.wantedRules.ignore(v.path, true)
			v.wanted = s.want.folders[subtree(e)]
		}
	}
	if err := s.walk(ctx, parent.dir, it.Name, v); vanished(err) {
		it.Kind = 0
	} else if err != nil {
		s.trouble(v.path, err)
	}
}
