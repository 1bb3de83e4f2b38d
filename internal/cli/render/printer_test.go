package render_test

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
)

func TestSafe(t *testing.T) {
	for in, want := range map[string]string{
		"plain\ttext\n語 👩‍💻 \ufffd": "plain\ttext\n語 👩‍💻 \ufffd",
		"\x1b]0;title\a":            `\x1b]0;title\x07`,
		"over\rwrite\x7f":           `over\rwrite\x7f`,
		"\u009b\u202e\u2066\u2028":  `\u009b\u202e\u2066\u2028`,
		"a\u200bb\U000e0041":        `a\u200bb\U000e0041`,
		"cut \xe8\xaa":              `cut \xe8\xaa`,
	} {
		if got := render.Safe(in); got != want {
			t.Errorf("Safe(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzRecordedText(f *testing.F) {
	f.Add(`{"a":[1,{"b":"\u001b"}]}`, "語 \n\n\t\x1b[m\xff", uint8(0))
	f.Add("\n", strings.Repeat(" ", 90)+"x\u0301", uint8(9))
	f.Fuzz(func(t *testing.T, a, b string, columns uint8) {
		for _, colour := range []string{"0", "1"} {
			out := withoutColour(output(func(p *render.Printer) {
				e := run.Event{Number: 1, Tool: &run.ToolCall{Name: b, Arguments: []byte(a), Result: run.Result{Output: []byte(b)}}}
				p.Event(e, nil, nil)
				p.Timeline(run.Metadata{ID: a, Error: b}, []run.Event{e}, nil)
				p.Changes([]diff.FieldChange{{Field: a, Spans: diff.Words(a, b)}})
			}, "COLUMNS="+strconv.Itoa(int(columns)), "CLICOLOR_FORCE="+colour))
			if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
				t.Fatalf("got %q", out)
			}
		}
	})
}

func TestEventClipsNothing(t *testing.T) {
	long := strings.Repeat("語word👍 ", 5000) + strings.Repeat("x", 5000)
	view := func(p *render.Printer) {
		p.Event(run.Event{Tool: &run.ToolCall{Result: run.Result{Output: run.Quote(long)}}}, nil, nil)
	}
	if !strings.Contains(output(view), long) {
		t.Error("piped output does not have the result on one line")
	}
	squeeze := strings.NewReplacer(" ", "", "\n", "").Replace
	if !strings.Contains(squeeze(output(view, "COLUMNS=60")), squeeze(long)) {
		t.Error("wrapping lost text")
	}
}

func TestChangesOfHugeTextsStayShort(t *testing.T) {
	filler := strings.Repeat("word ", 1<<18)
	for _, after := range []string{"", filler + "end", "start " + strings.ToUpper(filler) + filler} {
		out := output(func(p *render.Printer) {
			p.Changes([]diff.FieldChange{{Field: "text", Spans: diff.Words(filler, after)}})
		})
		if n := strings.Count(out, "\n"); n > 42 || !strings.Contains(out, "-]") && !strings.Contains(out, "+}") {
			t.Errorf("%d lines: %.300q", n, out)
		}
	}
}

func TestErrKeepsTheFirstFailure(t *testing.T) {
	r, w := io.Pipe()
	gone := errors.New("the reader is gone")
	r.CloseWithError(gone)
	p := render.New(w, nil)
	p.Line(render.Plain, "one")
	w.Close()
	p.Line(render.Plain, "two")
	if !errors.Is(p.Err(), gone) {
		t.Errorf("Err() = %v", p.Err())
	}
}
