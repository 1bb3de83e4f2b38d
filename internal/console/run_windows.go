package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/windows"
)

// outputDelay is how long output is relayed once the command has ended.
const outputDelay = time.Second

// Main returns at once: on Windows no command needs a supervisor.
func Main() {}

// Run runs a command to its end, and returns an error only if it could not be
// started. The command shares this process's console, so it gets Ctrl-C
// itself, and only input from a pipe or a file is recorded. Cancelling ctx
// ends the command and its children.
func Run(ctx context.Context, cmd Command) (Exit, error) {
	if len(cmd.Args) == 0 {
		return Exit{}, errNoCommand
	}
	cmd = cmd.withDefaults()
	if !cmd.Background {
		interrupts := make(chan os.Signal, 1)
		signal.Notify(interrupts, os.Interrupt)
		defer signal.Stop(interrupts)
	}

	path, err := LookPath(cmd.Args[0], cmd.Dir, cmd.Env)
	if err != nil {
		return Exit{}, err
	}
	group, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return Exit{}, fmt.Errorf("start %q: %w", cmd.Args[0], err)
	}
	defer func() { _ = windows.CloseHandle(group) }()

	c := exec.CommandContext(ctx, path, cmd.Args[1:]...)
	c.Env, c.Dir, c.WaitDelay = cmd.Env, cmd.Dir, outputDelay
	c.Stdin, c.Stdout, c.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
	if needsFeed(cmd) {
		f, err := startFeed(cmd)
		if err != nil {
			return Exit{}, fmt.Errorf("start %q: %w", cmd.Args[0], err)
		}
		defer f.finish()
		c.Stdin = f.r
	}
	if err := c.Start(); err != nil {
		return Exit{}, fmt.Errorf("start %q: %w", cmd.Args[0], err)
	}
	_ = c.Process.WithHandle(func(h uintptr) {
		_ = windows.AssignProcessToJobObject(group, windows.Handle(h)) // It fails if the command has ended.
	})
	cmd.Started()
	if err := c.Wait(); c.ProcessState == nil {
		return Exit{}, fmt.Errorf("start %q: %w", cmd.Args[0], err)
	}
	if cmd.KillRest || ctx.Err() != nil {
		_ = windows.TerminateJobObject(group, 1)
	}
	return Exit{Code: c.ProcessState.ExitCode()}, nil
}

// LookPath finds a program as a shell in dir with environment env would.
func LookPath(name, dir string, env []string) (string, error) {
	folders := []string{""}
	if filepath.Base(name) == name {
		search := os.Getenv("PATH")
		for _, v := range env {
			if key, value, _ := strings.Cut(v, "="); strings.EqualFold(key, "PATH") {
				search = value
			}
		}
		folders = filepath.SplitList(search)
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, err := filepath.Abs(path)
		if err == nil {
			path, err = exec.LookPath(path)
		}
		if err == nil || errors.Is(err, exec.ErrDot) {
			return path, nil
		}
	}
	return "", fmt.Errorf("start %q: %w", name, ErrNotFound)
}

// unreadInPipe counts all that was written as read, since asking a pipe blocks
// while the command is reading it.
func unreadInPipe(*os.File) int64 { return 0 }

// writeCounted writes data to a pipe, and then adds it to count under mu.
func writeCounted(w *os.File, data []byte, mu *sync.Mutex, count *int64) error {
	n, err := w.Write(data)
	mu.Lock()
	defer mu.Unlock()
	*count += int64(n)
	return err
}

// interruptPipe ends a blocked write.
func interruptPipe(r, w *os.File) {
	_ = r.Close()
	_ = w.Close()
}

func awaitInput(_ io.Reader, done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	default:
		return true
	}
}
