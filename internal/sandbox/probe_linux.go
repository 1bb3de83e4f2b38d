package sandbox

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// NotInstalled is the reason for which a machine without bubblewrap has no sandbox.
const NotInstalled = "bubblewrap is not installed; install the package bubblewrap"

// Probe finds out what sandbox this machine has, by opening one.
func Probe(ctx context.Context) Support {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return Support{Reason: NotInstalled}
	}
	version, _ := exec.CommandContext(ctx, "bwrap", "--version").Output() // If it cannot run, the trial says why.
	support := Support{Version: strings.TrimSpace(strings.TrimPrefix(string(version), "bubblewrap"))}

	dir, err := os.MkdirTemp("", "retake-probe-")
	if err != nil {
		support.Reason = "cannot try the sandbox: " + err.Error()
		return support
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cfg := Config{Dir: dir, Scratch: filepath.Join(dir, "scratch")}
	for _, m := range []method{ownOverlays, bwrapOverlays, noOverlays} {
		var b *Box
		if b, err = openWith(ctx, m, cfg, nil); err != nil {
			continue
		}
		_ = b.Close()
		support.Available, support.Overlays = true, m != noOverlays
		if !support.Overlays {
			support.Reason = "without overlays the folder is copied and the home folder is read-only; " +
				"they need Linux 5.11, and bubblewrap 0.11 where AppArmor restricts user namespaces"
		}
		return support
	}
	support.Reason = CannotStart(err)
	return support
}

// CannotStart is the reason for which there is no sandbox if bubblewrap failed with err.
func CannotStart(err error) string {
	return "bubblewrap cannot start (" + err.Error() + "); " + remedy()
}

// remedy says what is most likely to let bubblewrap start.
func remedy() string {
	setting := func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	}
	switch {
	case setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return "enable AppArmor's bwrap-userns-restrict profile, or set the sysctl kernel.apparmor_restrict_unprivileged_userns=0"
	case setting("kernel.unprivileged_userns_clone") == "0":
		return "set the sysctl kernel.unprivileged_userns_clone=1"
	case setting("user.max_user_namespaces") == "0":
		return "raise the sysctl user.max_user_namespaces"
	}
	return "it needs to make namespaces, which a container allows only if it is privileged"
}
