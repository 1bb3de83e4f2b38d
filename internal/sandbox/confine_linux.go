package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/retake/retake/internal/console"
	"github.com/retake/retake/internal/console/link"
)

// A method is a way to make the folder and home writable without writing to them.
type method int

const (
	// ownOverlays are mounted by Retake before bubblewrap starts. That works
	// with any bubblewrap, and lets them skip syncing the disk.
	ownOverlays method = iota
	// bwrapOverlays serve where only bubblewrap may make namespaces.
	bwrapOverlays
	// noOverlays copies the folder, and leaves home read-only.
	noOverlays
)

// A startError is what bubblewrap, or Retake on either side of it, said before it gave up.
type startError struct{ output string }

func (e *startError) Error() string { return e.output }

func openConfined(ctx context.Context, cfg Config, services []service) (*Box, error) {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return nil, fmt.Errorf("%w: %s", ErrUnavailable, NotInstalled)
	}
	var failed *startError
	for _, m := range []method{ownOverlays, bwrapOverlays, noOverlays} {
		if m == noOverlays {
			// Find out before copying the folder whether that is of any use.
			if support := Probe(ctx); !support.Available && ctx.Err() == nil {
				return nil, fmt.Errorf("%w: %s", ErrUnavailable, support.Reason)
			}
		}
		if b, err := openWith(ctx, m, cfg, services); !errors.As(err, &failed) {
			return b, err
		}
	}
	return nil, fmt.Errorf("start the sandbox for %s: %w", cfg.Dir, failed)
}

func openWith(ctx context.Context, m method, cfg Config, services []service) (_ *Box, err error) {
	b := &Box{dir: cfg.Dir}
	defer func() {
		if err != nil {
			err = errors.Join(err, b.Close())
		}
	}()
	s, err := NewScratch(cfg.Scratch)
	if err != nil {
		return nil, err
	}
	b.onClose(s.Remove)

	var ports []port
	if !cfg.Network {
		ports = planPorts(cfg.Port, services)
	}
	v, err := planView(ctx, m, cfg, s.Path, ports)
	if err != nil {
		return nil, err
	}
	conn, files, err := b.start(ctx, cfg, v, ports)
	if err != nil {
		return nil, err
	}
	folder := files[0]
	b.onClose(folder.Close)
	b.files = fmt.Sprintf("/proc/self/fd/%d/.", folder.Fd())
	b.run = func(ctx context.Context, cmd console.Command) (console.Exit, error) {
		return console.RunUnder(ctx, conn, inFolder(cmd))
	}
	defer link.Close(files[1:])
	if cfg.Network {
		return b, b.listenOnHost(ctx, cfg.Port)
	}
	return b, b.listenInside(ctx, ports, files[1:])
}

// start runs bubblewrap. It returns the link to the process inside, and what
// that sent: the folder, then a socket for each port.
func (b *Box) start(ctx context.Context, cfg Config, v *view, ports []port) (*net.UnixConn, []*os.File, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, nil, err
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, nil, fmt.Errorf("start the sandbox: %w", err)
	}
	defer self.Close()
	conn, far, err := link.Pair()
	if err != nil {
		return nil, nil, fmt.Errorf("start the sandbox: %w", err)
	}

	nested := cfg.Nested || makesSandboxes(cfg.Args)
	args := slices.Concat([]string{bwrap}, isolation(cfg.Network, nested), v.arguments(), []string{
		"--", "/proc/self/fd/" + strconv.Itoa(selfFD), insideFlag, v.folder, families(ports), strconv.FormatBool(nested),
	})
	var output bytes.Buffer
	cmd := &exec.Cmd{
		Path: bwrap, Args: args, Env: []string{}, Dir: "/", Stderr: &output,
		ExtraFiles:  []*os.File{linkFD - 3: far, selfFD - 3: self},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if len(v.overlays) > 0 {
		mountFirst(cmd, v.overlays)
	}
	err = cmd.Start()
	_ = far.Close()
	if err != nil {
		_ = conn.Close()
		return nil, nil, &startError{err.Error()}
	}

	// Closing the link is all that it takes to end the sandbox, so it ends with
	// this process too, however that dies.
	stop := func() error {
		_ = conn.Close()
		_ = cmd.Wait()
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })()
	files, err := link.Receive(conn, 1+len(ports))
	if err != nil {
		_ = stop()
		if ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		if output.Len() == 0 {
			output.WriteString(cmd.ProcessState.String())
		}
		return nil, nil, &startError{strings.TrimSpace(output.String())}
	}
	b.onClose(stop)
	return conn, files, nil
}

// isolation returns bubblewrap's arguments for all but the file system.
func isolation(network, nested bool) []string {
	args := []string{"--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-cgroup-try", "--cap-drop", "ALL"}
	if !network {
		args = append(args, "--unshare-net")
	}
	if os.Geteuid() == 0 {
		if !mayMount() {
			args = append(args, "--unshare-user")
		}
		if nested {
			// Without it the kernel does not let root into a user namespace.
			args = append(args, "--cap-add", "CAP_SETFCAP")
		}
	}
	return args
}

// mayMount reports whether this process can mount without a user namespace.
func mayMount() bool {
	var caps [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
	return err == nil && caps[0].Effective&(1<<unix.CAP_SYS_ADMIN) != 0
}
