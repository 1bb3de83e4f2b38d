package shell

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/retake/retake/internal/workspace"
)

type kind int

const (
	absent kind = iota
	file
	folder
	link
	special
)

func kindOf(mode fs.FileMode) kind {
	switch mode.Type() {
	case 0:
		return file
	case fs.ModeDir:
		return folder
	case fs.ModeSymlink:
		return link
	}
	return special
}

// A stamp is what the file system says of a path without reading it.
type stamp struct {
	kind                    kind
	perm                    fs.FileMode
	size, modified, changed int64
	inode                   uint64
}

// settled reports whether any later write must change the stamp, which one in
// the same tick of the file system's clock need not.
func (s stamp) settled() bool {
	tick := 20 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return time.Since(time.Unix(0, s.changed)) > tick
}

// A survey knows the visible names in a workspace. It reads a folder again only
// if that has changed, so its upkeep grows with the folders and not the files.
type survey struct {
	dir      string
	hidden   map[string]bool // in lower case
	listings map[string]*listing
	round    int // counts the commands; within one, a listing is taken on trust
}

// A listing is what is visible in one folder.
type listing struct {
	files, folders []string // paths; links count as files
	whole          bool     // nothing in the folder itself had to be left out
	weight         int      // the cost of copying the files, in small files

	stamp   stamp
	settled bool
	round   int
}

// heavy is the weight above which mounting a folder is cheaper than mirroring it.
const heavy = 64

// newSurvey hides the workspace's paths in hidden, and those of the absolute paths in private that lie in it.
func newSurvey(dir string, hidden, private []string) *survey {
	s := &survey{dir: dir, hidden: map[string]bool{}, listings: map[string]*listing{}}
	for _, p := range hidden {
		s.hidden[strings.ToLower(path.Clean(p))] = true
	}
	for _, p := range private {
		if rel, err := filepath.Rel(dir, p); err == nil {
			s.hidden[strings.ToLower(filepath.ToSlash(rel))] = true
		}
	}
	return s
}

// access returns the access to a path whose folder is visible.
func (s *survey) access(p string) workspace.Access {
	if s.hidden[strings.ToLower(p)] {
		return workspace.Hidden
	}
	return workspace.AccessOf(p)
}

func (s *survey) real(p string) string { return filepath.Join(s.dir, p) }

func (s *survey) list(dir string) *listing {
	l := s.listings[dir]
	if l != nil && l.round == s.round {
		return l
	}
	if now := stampOf(s.real(dir)); l == nil || !l.settled || l.stamp != now {
		l = s.read(dir, now)
		s.listings[dir] = l
	}
	l.round = s.round
	return l
}

func (s *survey) read(dir string, now stamp) *listing {
	l := &listing{stamp: now, settled: now.settled()}
	if now.kind != folder {
		return l
	}
	entries, err := os.ReadDir(s.real(dir)) // What may not be read is not shown.
	l.whole = err == nil
	for _, e := range entries {
		p := path.Join(dir, e.Name())
		switch kind := kindOf(e.Type()); {
		case kind == special || s.access(p) == workspace.Hidden: // a socket leads out even from a read-only mount
			l.whole = false
		case kind == folder:
			l.folders = append(l.folders, p)
		default:
			l.files = append(l.files, p)
			if l.weight++; l.weight <= heavy {
				l.weight += int(stampOf(s.real(p)).size >> 17)
			}
		}
	}
	return l
}

// weigh returns the weight of a folder with all below it, and whether all of that is visible.
func (s *survey) weigh(dir string) (weight int, whole bool) {
	l := s.list(dir)
	if !l.whole {
		return 0, false
	}
	weight = 1 + l.weight
	for _, sub := range l.folders {
		w, whole := s.weigh(sub)
		if !whole {
			return 0, false
		}
		weight += w
	}
	return weight, true
}
