package snapshot

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
)

// isGit reports whether name is .git on any file system. NTFS and HFS+ know
// several spellings of one name, and a folder may be mounted from either.
func isGit(name string) bool {
	if name == "" || strings.IndexByte(".gG\xe2\xef", name[0]) < 0 {
		return false
	}
	name, _, _ = strings.Cut(name, ":")
	name = strings.TrimRight(strings.Map(dropInvisible, name), ". ")
	return strings.EqualFold(name, ".git") || strings.EqualFold(name, "git~1")
}

// dropInvisible removes the code points that HFS+ overlooks in a name.
func dropInvisible(r rune) rune {
	if 0x200c <= r && r <= 0x200f || 0x202a <= r && r <= 0x202e || 0x206a <= r && r <= 0x206f || r == 0xfeff {
		return -1
	}
	return r
}

// protectedName reports whether an entry is never stored, wherever it stands.
func protectedName(name string, isDir bool) bool {
	const env = ".env"
	return isGit(name) || !isDir && len(name) >= len(env) && strings.EqualFold(name[:len(env)], env)
}

// Protected reports whether no snapshot holds a file of this name.
func Protected(name string) bool { return protectedName(name, false) }

// splitPath returns the names in a slash path that is safe to write.
func splitPath(p string) ([]string, error) {
	names := strings.SplitN(p, "/", MaxDepth+1)
	if err := (extent{depth: len(names)}).within(maxExtent()); err != nil {
		return nil, err
	}
	for _, name := range names {
		switch {
		case name == "" || name == "." || name == "..":
			return nil, errors.New("not a path inside the folder")
		case isGit(name):
			return nil, errors.New("nothing is ever written to .git")
		case strings.Contains(name, "\x00"), runtime.GOOS == "windows" && !windowsName(name):
			return nil, errors.New("not a possible file name on this system")
		}
	}
	return names, nil
}

// windowsName reports whether Windows takes name for a file of just that name.
func windowsName(name string) bool {
	return filepath.IsLocal(name) && !strings.ContainsAny(name, `\:`) && strings.TrimRight(name, ". ") == name
}

// exclusions holds the names in each path of Options.Exclude.
type exclusions [][]string

func newExclusions(paths []string) (exclusions, error) {
	var x exclusions
	for _, p := range paths {
		clean := path.Clean(p)
		if clean == "." || path.IsAbs(clean) {
			return nil, fmt.Errorf("excluded path %q must be relative, and not the folder itself", p)
		}
		x = append(x, strings.Split(clean, "/"))
	}
	return x, nil
}

// cover reports whether the path is excluded or lies in an excluded folder.
func (x exclusions) cover(names []string) bool {
	return slices.ContainsFunc(x, func(excluded []string) bool {
		return len(excluded) <= len(names) && slices.EqualFunc(excluded, names[:len(excluded)], sameName)
	})
}

// sameName compares names as the system's usual file system does.
func sameName(a, b string) bool {
	return a == b || (runtime.GOOS == "darwin" || runtime.GOOS == "windows") && strings.EqualFold(a, b)
}

// child returns the path of an entry in a folder, sharing no memory with it.
func child(folder []string, name string) []string { return append(slices.Clip(folder), name) }

func slashed(names []string) string { return strings.Join(names, "/") }

// find returns the entry of a tree that has the given name, or nil.
func find(tree run.Tree, name string) *run.Entry {
	i, ok := slices.BinarySearchFunc(tree, name, func(e run.Entry, name string) int { return strings.Compare(e.Name, name) })
	if !ok {
		return nil
	}
	return &tree[i]
}
