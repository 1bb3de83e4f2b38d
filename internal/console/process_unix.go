//go:build unix

package console

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// defaultPath is searched when the command's environment has no PATH.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// A job is what it takes to start a process, besides its three streams.
type job struct {
	Args, Env []string
	Dir       string
	// Terminal makes stdin the process's controlling terminal.
	Terminal bool
}

// A process is a started command with its process group.
type process interface {
	// signal sends sig to the group.
	signal(sig syscall.Signal)
	// wait returns when the command has stopped or ended.
	wait() syscall.WaitStatus
}

// A child is a process that this one started itself.
type child struct {
	pid int
	// reaps is the argument to wait4: pid, or -1 to clear away orphans too.
	reaps int
}

// startChild starts j from the calling thread. If j has a terminal, that must
// be this process's controlling one.
func startChild(j job, files []*os.File) (*child, error) {
	if _, err := os.Stat(j.Dir); j.Dir != "" && err != nil {
		return nil, fmt.Errorf("start %q in its folder: %w", j.Args[0], err)
	}
	path, err := LookPath(j.Args[0], j.Dir, j.Env)
	if err != nil {
		return nil, err
	}
	attr := &syscall.ProcAttr{
		Dir: j.Dir, Env: j.Env,
		Files: []uintptr{files[0].Fd(), files[1].Fd(), files[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: j.Terminal, Ctty: int(files[0].Fd())},
	}
	dieWithParent(attr.Sys)
	pid, err := syscall.ForkExec(path, j.Args, attr)
	if errors.Is(err, syscall.ENOEXEC) { // A script with no #! line, which a shell would run itself.
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, j.Args[1:]...), attr)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("start %q: the interpreter that it names does not exist", j.Args[0])
	}
	if err != nil {
		return nil, fmt.Errorf("start %q: %w", j.Args[0], err)
	}
	return &child{pid: pid, reaps: pid}, nil
}

func (c *child) signal(sig syscall.Signal) {
	_ = syscall.Kill(-c.pid, sig) // It fails only if the group is gone.
}

func (c *child) wait() syscall.WaitStatus {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(c.reaps, &status, syscall.WUNTRACED, nil)
		if pid == c.pid {
			return status
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return killed
		}
	}
}

// killed stands for the status of a process that vanished with its supervisor.
const killed = syscall.WaitStatus(syscall.SIGKILL)

func exitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: unix.SignalName(status.Signal())}
	}
	return Exit{Code: status.ExitStatus()}
}

// LookPath finds a program as a shell in dir with environment env would.
func LookPath(name, dir string, env []string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", fmt.Errorf("start %q: %w", name, err)
	}
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for folder := range strings.SplitSeq(searchPath(env), ":") {
			candidates = append(candidates, filepath.Join(folder, name))
		}
	}
	err = ErrNotFound
	for _, path := range candidates {
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
		if info, statErr := os.Stat(path); statErr != nil || info.IsDir() {
			continue
		}
		if err = unix.Access(path, unix.X_OK); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("start %q: %w", name, err)
}

func searchPath(env []string) string {
	for _, v := range slices.Backward(env) {
		if path, ok := strings.CutPrefix(v, "PATH="); ok {
			return path
		}
	}
	return defaultPath
}
