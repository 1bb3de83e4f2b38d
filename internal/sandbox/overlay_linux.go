package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// An overlay shows the folder lower at dir/merged, and keeps changes in dir/upper.
type overlay struct{ lower, dir string }

func (o overlay) upper() string  { return filepath.Join(o.dir, "upper") }
func (o overlay) work() string   { return filepath.Join(o.dir, "work") }
func (o overlay) merged() string { return filepath.Join(o.dir, "merged") }

// prepare makes the overlay's folders.
func (o overlay) prepare() error {
	info, err := os.Stat(o.lower)
	if err != nil {
		return err
	}
	for _, dir := range []string{o.upper(), o.work(), o.merged()} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return setAttributes(o.upper(), info)
}

// mountFirst turns cmd into one that mounts overlays in a namespace of its
// own, and then becomes what it was.
func mountFirst(cmd *exec.Cmd, overlays []overlay) {
	args := []string{"retake", mountFlag}
	for _, o := range overlays {
		args = append(args, o.lower, o.dir)
	}
	cmd.Path, cmd.Args = "/proc/self/exe", slices.Concat(args, []string{"--"}, cmd.Args)
	attr := cmd.SysProcAttr
	attr.Cloneflags = syscall.CLONE_NEWNS
	if !mayMount() {
		uid, gid := os.Geteuid(), os.Getegid()
		attr.Cloneflags |= syscall.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		// An overlay copies files up with the rights of whoever mounted it.
		attr.AmbientCaps = []uintptr{
			unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_DAC_READ_SEARCH,
			unix.CAP_CHOWN, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_MKNOD,
		}
	}
}

// mountAndExec is the process that mountFirst describes.
func mountAndExec(args []string) error {
	end := slices.Index(args, "--")
	if end < 0 || end%2 != 0 || end == len(args)-1 {
		return errors.New("usage: " + mountFlag + " [LOWER DIR]... -- COMMAND")
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keep mounts from spreading: %w", err)
	}
	for pair := range slices.Chunk(args[:end], 2) {
		o := overlay{pair[0], pair[1]}
		err := o.mount()
		if err != nil && unix.Mount("tmpfs", o.dir, "tmpfs", 0, "mode=0700") == nil {
			// The scratch folder's file system cannot hold an upper layer, so memory must.
			if err = o.prepare(); err == nil {
				err = o.mount()
			}
		}
		if err != nil {
			return fmt.Errorf("mount an overlay on %s: %w", o.lower, err)
		}
	}
	// Bubblewrap refuses to start with capabilities that it does not expect.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return syscall.Exec(args[end+1], args[end+1:], nil)
}

func (o overlay) mount() error {
	// Naming the folders by descriptor spares their paths any quoting.
	var fds []any
	for _, dir := range []string{o.lower, o.upper(), o.work()} {
		f, err := os.OpenFile(dir, unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		fds = append(fds, f.Fd())
	}
	// Without volatile, unmounting would sync the whole disk.
	options := fmt.Sprintf("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,index=off,volatile", fds...)
	if inUserNamespace() {
		options += ",userxattr"
	} else {
		options += ",redirect_dir=on" // It lets folders be renamed, and needs real root.
	}
	return unix.Mount("overlay", o.merged(), "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}

func inUserNamespace() bool {
	ids, err := os.ReadFile("/proc/self/uid_map")
	return err == nil && !slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"})
}
