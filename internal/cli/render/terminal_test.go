//go:build unix

package render_test

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/clipperhouse/displaywidth"
	"github.com/creack/pty"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/testenv"
)

func TestTerminal(t *testing.T) {
	screen, tty, err := pty.Open()
	if err != nil {
		testenv.Missing(t, "no pseudo-terminal: "+err.Error())
	}
	defer screen.Close()
	defer tty.Close()
	if err := pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 72}); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(screen)
	for _, c := range []struct {
		env    string
		colour bool
		width  int
	}{
		{"TERM=xterm", true, 72},
		{"TERM=dumb", false, 72},
		{"NO_COLOR=1", false, 72},
		{"NO_COLOR= COLUMNS=wide", true, 72},
		{"COLUMNS=90", true, 90},
		{"TERM=dumb CLICOLOR_FORCE=1", true, 72},
		{"CLICOLOR_FORCE=1 NO_COLOR=1", false, 72},
	} {
		render.New(tty, strings.Fields(c.env)).Runs([]run.Metadata{{ID: "a", Goal: strings.Repeat("x", 300)}}, nil, time.Time{})
		for range 2 { // the heading, then the run
			if !lines.Scan() {
				t.Fatal(lines.Err())
			}
		}
		plain := withoutColour(lines.Text())
		if colour, width := plain != lines.Text(), displaywidth.String(plain); colour != c.colour || width != c.width {
			t.Errorf("%s: colour %t and width %d, want %t and %d", c.env, colour, width, c.colour, c.width)
		}
	}
}
