package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks ends a loop of symbolic links.
const maxLinks = 40

// within reports whether path is dir or lies under it. Both are absolute.
func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && dir != "" && rel != ".." && !strings.HasPrefix(rel, ".."+string(filepath.Separator))
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// resolve follows the symbolic links in an absolute path, whose end need not
// exist. It also returns where each of those links lies.
func resolve(path string) (resolved string, links []string) {
	const separator = string(filepath.Separator)
	split := func(p string) (root string, names []string) {
		volume := filepath.VolumeName(p)
		return volume + separator, strings.Split(filepath.FromSlash(p[len(volume):]), separator)
	}
	resolved, names := split(path)
	for len(names) > 0 {
		next := filepath.Join(resolved, names[0])
		names = names[1:]
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			resolved = next
			continue
		}
		links = append(links, next)
		root, more := split(target)
		if filepath.IsAbs(target) {
			resolved = root
		}
		names = append(more, names...)
	}
	return resolved, links
}

// hiddenBy returns the real paths of the folders that the command must not see.
func hiddenBy(cfg Config) []string {
	var hidden []string
	for _, path := range append(slices.Clip(cfg.Hide), cfg.Scratch) {
		if abs, err := filepath.Abs(path); err == nil && path != "" {
			if abs, _ = resolve(abs); isDir(abs) && !withinAny(abs, hidden) {
				hidden = append(hidden, abs)
			}
		}
	}
	return hidden
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
