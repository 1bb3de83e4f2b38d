package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// mountPoints lists where something is mounted.
func mountPoints() []string {
	table, _ := os.ReadFile("/proc/self/mountinfo") // Without /proc, bubblewrap fails and says so.
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var points []string
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			points = append(points, unescape.Replace(fields[4]))
		}
	}
	return points
}

// boundSockets lists the real paths of the Unix sockets that servers have open.
func boundSockets() []string {
	table, _ := os.ReadFile("/proc/net/unix")
	var sockets, workingDirs []string
	for _, name := range socketNames(string(table)) {
		dirs := []string{"/"}
		if !filepath.IsAbs(name) {
			if workingDirs == nil {
				workingDirs = workingFolders()
			}
			dirs = workingDirs
		}
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
				path, _ = resolve(path)
				sockets = append(sockets, path)
			}
		}
	}
	return sockets
}

// socketNames returns the distinct file names in the text of /proc/net/unix.
func socketNames(table string) []string {
	const columns = 7 // before the name, which may hold spaces
	var names []string
	for line := range strings.Lines(table) {
		name := strings.TrimSuffix(line, "\n")
		for range columns {
			_, name, _ = strings.Cut(strings.TrimLeft(name, " "), " ")
		}
		if name != "" && name[0] != '@' && !strings.HasPrefix(line, "Num") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// workingFolders lists where the processes that this user may look at are.
func workingFolders() []string {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	dirs := []string{}
	for _, link := range links {
		if dir, err := os.Readlink(link); err == nil {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

func ownerOf(info fs.FileInfo) (uid, gid int) {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid), int(stat.Gid)
	}
	return -1, -1
}

// ownFolder reports whether a folder and its entries belong to this user and
// group. Through an overlay, the command could change no others.
func ownFolder(dir string) bool {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return false
	}
	names := []string{"."}
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err != nil {
			return false
		}
		uid, gid := ownerOf(info)
		return uid != os.Geteuid() || gid != os.Getegid() && !mayMount()
	})
}

// closedToRoot reports whether root needs its capabilities to enter a folder.
func closedToRoot(dir string) bool {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return false
	}
	uid, _ := ownerOf(info)
	return uid != 0 && info.Mode()&0o001 == 0
}
