package cli

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/engine"
)

// openBrowser shows an address on the user's desktop, if there is one. It does not
// wait, since some browsers return only when their window is closed.
func (a *app) openBrowser(settings engine.Serving, address string) {
	var err error
	for _, args := range browsers(runtime.GOOS, settings, address) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env, cmd.SysProcAttr = a.config.Env, detached()
		if err = cmd.Start(); err == nil {
			go func() { _ = cmd.Wait() }() // the address has been printed in any case
			return
		}
	}
	if err != nil && settings.Browser != "" {
		a.say(render.Warn, "retake: open BROWSER: %s", err.Error())
	}
}

// browsers returns the commands that may open an address, in the order to try them.
// BROWSER is a list of them, in which %s stands for the address; "none" is no browser.
func browsers(system string, settings engine.Serving, address string) (commands [][]string) {
	switch {
	case settings.Browser == "none":
	case settings.Browser != "":
		for _, entry := range filepath.SplitList(settings.Browser) {
			args := strings.Fields(entry)
			if _, err := exec.LookPath(entry); err == nil { // a path with a space in it
				args = []string{entry}
			}
			if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "%s") }); i > 0 {
				args[i] = strings.ReplaceAll(args[i], "%s", address)
				commands = append(commands, args)
			} else if len(args) > 0 {
				commands = append(commands, append(args, address))
			}
		}
	case settings.Remote:
	case system == "darwin":
		return [][]string{{"open", address}}
	case system == "windows":
		return [][]string{{"rundll32", "url.dll,FileProtocolHandler", address}}
	case settings.Display:
		return [][]string{{"xdg-open", address}, {"wslview", address}}
	}
	return commands
}
