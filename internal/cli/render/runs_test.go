package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/run"
)

func TestHitsStayOnOneLineAndInView(t *testing.T) {
	for want, hit := range map[string]render.Hit{
		"  run: mugs":                     {Match: "mugs"},
		`  event 3: a b\x1b[2J mugs left`: {Event: 3, Before: "a\n\tb\x1b[2J ", Match: "mugs", After: "\nleft"},
		"  event 3: …庫庫庫庫庫mugs" + strings.Repeat(".", 18) + "…": {Event: 3, Before: strings.Repeat("庫", 20), Match: "mugs", After: strings.Repeat(".", 99)},
	} {
		var out strings.Builder
		render.New(&out, []string{"COLUMNS=45"}).Runs([]run.Metadata{{ID: "a"}, {ID: "b"}}, map[string]render.Hit{"a": hit}, time.Time{})
		if lines := strings.Split(out.String(), "\n"); len(lines) != 5 || lines[2] != want {
			t.Errorf("got\n%s\nwant the third line %q", &out, want)
		}
	}
}
