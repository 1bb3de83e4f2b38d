package render_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/cli/render"
	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/diff/difftest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/wire"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// shop scripts a fictional run with every kind of event, and a fork of it.
// Every text that a user, model or tool chooses ends in suffix.
func shop(blobs *difftest.Blobs, suffix string) (base, fork *difftest.Script) {
	object := func(key, value string) string {
		data, _ := json.Marshal(map[string]string{key + suffix: value + suffix})
		return string(data)
	}
	base = difftest.New(blobs, "bug"+suffix)
	base.Model += suffix
	base.Metadata.CreatedAt = time.Date(2026, 9, 21, 14, 13, 20, 0, time.UTC)
	base.Metadata.Command = &run.Command{Args: []string{"python", "agent.py", "a lamp" + suffix}, Dir: "/home/ada/shop" + suffix}
	base.Tools = []wire.Tool{{Name: "stock" + suffix, Description: "Counts an item." + suffix, InputSchema: []byte(object("type", "object"))}}
	image := wire.Block{Type: wire.BlockImage, Source: []byte(`{"media_type":"image/png","data":"` + strings.Repeat("QUJD", 900) + `"}`)}
	base.Append(run.Event{Type: run.TypeLLMCall, DurationMS: 85, Exchange: &run.Exchange{
		Format: run.FormatPlain, Method: "GET", Path: "/models" + suffix, Status: 200, Response: []byte(object("id", "scripted-1")),
	}})
	base.Append(run.Event{Type: run.TypeRuntime, Runtime: &run.Runtime{Kind: "now" + suffix, Value: []byte("1790000000000")}})
	base.User("Order the lamp in this picture, if the Kyoto branch has it."+suffix, image).
		Refuse(429, "Too many requests."+suffix).
		Say("かしこまりました。京都店の在庫を確認してから、写真のランプを注文いたします 👩‍💻🛒 よろしいですか？"+suffix).
		User("はい 👍"+suffix).
		Use("stock"+suffix, object("sku", "lamp"), `{"branch": "京都", "stock": 3, "shelves": ["A1", "A2"], "note": "The brass model, with a linen shade."}`+suffix)

	fork = base.Fork("what-if"+suffix, 6, run.Edit{
		Output: new(`{"branch": "京都", "stock": 0, "shelves": [], "note": "The brass model, with a linen shade."}` + suffix),
	})
	fork.Metadata.Status, fork.Metadata.Error = run.StatusFailed, "the command exited with status 1"+suffix
	fork.Use("stock"+suffix, object("sku", "lamp at Osaka"), "").Last().Tool.Result = run.Result{Error: "branch is closed" + suffix}
	fork.Use("search"+suffix, object("query", "brass lamp"), "No results."+suffix).Last().Tool.Server = true
	fork.Reply(
		wire.Block{Type: wire.BlockThinking, Thinking: "Nothing is left anywhere." + suffix},
		wire.Block{Type: wire.BlockText, Text: "I could not order the lamp from the Kyoto branch. 在庫は残り零個です。" + suffix},
	).User("Tell me when it is back." + suffix)
	fork.Use("watch"+suffix, `{}`, "").Last().Tool.Unanswered = true
	fork.Refuse(200, "").Last().Exchange.Fault = run.FaultDropped
	fork.Last().Exchange.Error, fork.Last().Exchange.Response = "unexpected EOF"+suffix, nil
	fork.Metadata.EndSnapshot = blobs.Tree("log.txt"+suffix, "start\nsold out\n", "photo.png", "\x00PNG")

	base.Append(run.Event{Type: run.TypeDecision, Decision: &run.Decision{Label: "branch" + suffix, Decision: "Kyoto" + suffix, Reasoning: "It is nearest." + suffix}})
	base.Use("order"+suffix, object("sku", "lamp"), "placed"+suffix).Say("I ordered the lamp from the Kyoto branch. 在庫は残り二個です。" + suffix)
	base.Metadata.EndSnapshot = blobs.Tree("log.txt"+suffix, "start\nordered\npaid\n", "注文.json", "{}\n")
	return base, fork
}

// views returns each thing that a Printer writes, by name.
func views(t *testing.T, suffix string) map[string]func(*render.Printer) {
	t.Helper()
	blobs := new(difftest.Blobs)
	base, fork := shop(blobs, suffix)
	file := func(size int64) *run.Entry { return &run.Entry{Kind: run.KindFile, Mode: 0o644, Size: size} }
	files := []snapshot.Change{
		{Path: "log.txt" + suffix, Old: file(6), New: file(1500)},
		{Path: "latest", Old: file(1), New: &run.Entry{Kind: run.KindLink, Target: "orders" + suffix}},
		{Path: "orders", New: &run.Entry{Kind: run.KindDir}},
		{Path: "orders/注文.json", New: file(3)},
		{Path: "run.sh", Old: file(9), New: &run.Entry{Kind: run.KindFile, Mode: 0o755, Size: 9}},
		{Path: "todo.md", Old: file(20)},
	}
	comparison := func(a, b *difftest.Script) func(*render.Printer) {
		c, err := diff.Runs(t.Context(), blobs, a.Side, b.Side)
		if err != nil {
			t.Fatal(err)
		}
		return func(p *render.Printer) { p.Comparison(c) }
	}
	events := func(s *difftest.Script, numbers ...int) func(*render.Printer) {
		return func(p *render.Printer) {
			for _, n := range numbers {
				var request []byte
				changed := files[:1]
				if x := s.Events[n-1].Exchange; x != nil {
					request, _ = blobs.Blob(t.Context(), x.Request) // a GET has none
					changed = nil
				}
				p.Event(s.Events[n-1], request, changed)
			}
		}
	}

	rules := difftest.New(blobs, "rules").User("Greet me.")
	rules.Metadata.StartSnapshot = blobs.Tree("rules.md"+suffix, "Be brief.\nBe kind.\n")
	edited := rules.Fork("exact", 1, run.Edit{
		Model: "scripted-2" + suffix, System: new("You run a fictional bar." + suffix),
		Files: []run.FileEdit{{Path: "rules.md" + suffix, Content: []byte("Be exact.\nBe kind.\n")}},
	})
	for _, s := range []*difftest.Script{rules, edited} {
		s.Say("Hello.").User("Again.").Use("wave", `{}`, "done").Say("Hello again.").User("Bye.").Say("Bye.")
	}

	policy := strings.Repeat("Refunds take ten days. ", 20)
	return map[string]func(*render.Printer){
		"ls": func(p *render.Printer) {
			p.Runs([]run.Metadata{fork.Metadata, base.Metadata}, nil, base.Metadata.CreatedAt.Add(3*time.Hour))
		},
		"timeline": func(p *render.Printer) {
			p.Timeline(base.Metadata, base.Events, map[int][]snapshot.Change{9: files, 0: files[:1]})
		},
		"timeline of a fork": func(p *render.Printer) { p.Timeline(fork.Metadata, fork.Events, nil) },
		"model call":         events(fork, 11),
		"other events":       events(base, 1, 2, 6, 7),
		"diff":               comparison(base, fork),
		"diff of settings":   comparison(rules, edited),
		"diff of equals":     comparison(base, base),
		"files":              func(p *render.Printer) { p.Files(files) },
		"changes": func(p *render.Printer) {
			p.Line(render.Bad, "diverged at event %d of %s", 3, base.Metadata.ID)
			p.Changes(diff.Fields(
				[]wire.Field{{Path: "system", Text: policy + "Be kind."}, {Path: "seed" + suffix, Text: "7"}, {Path: "stop", Text: "end"}},
				[]wire.Field{{Path: "system", Text: policy + "Be firm." + suffix}, {Path: "user"}, {Path: "stop", Text: "end\n"}},
			))
		},
	}
}

func output(view func(*render.Printer), env ...string) string {
	var out bytes.Buffer
	view(render.New(&out, env))
	return out.String()
}

func withoutColour(s string) string {
	return regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(s, "")
}

func TestGolden(t *testing.T) {
	all := views(t, "")
	for name, env := range map[string][]string{
		"piped":  nil,
		"narrow": {"COLUMNS=60"},
		"wide":   {"COLUMNS=120"},
		"colour": {"COLUMNS=100", "CLICOLOR_FORCE=1"},
	} {
		t.Run(name, func(t *testing.T) {
			got := "The runs in this file are fictional, and their model is scripted.\n"
			for _, view := range slices.Sorted(maps.Keys(all)) {
				got += "\n==== " + view + "\n" + strings.ReplaceAll(output(all[view], env...), "\x1b", "␛")
			}
			path := filepath.Join("testdata", name+".golden")
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if d := cmp.Diff(strings.ReplaceAll(string(want), "\r\n", "\n"), got); d != "" {
				t.Errorf("-want +got (go test -update accepts it):\n%s", d)
			}
		})
	}
}

func TestEveryLineFitsTheScreen(t *testing.T) {
	all := views(t, "")
	for width := 44; width <= 130; width++ {
		for name, view := range all {
			for _, colour := range []string{"0", "1"} {
				out := withoutColour(output(view, "COLUMNS="+strconv.Itoa(width), "CLICOLOR_FORCE="+colour))
				for line := range strings.SplitSeq(out, "\n") {
					if displaywidth.String(line) > width || strings.HasSuffix(line, " ") {
						t.Fatalf("%s at %d columns: %q", name, width, line)
					}
				}
			}
		}
	}
}

func TestRecordedTextStaysText(t *testing.T) {
	const unsafe = "\x1b[2J\a\r\b\u009b\u202e\xff"
	for name, view := range views(t, unsafe) {
		for _, env := range [][]string{nil, {"COLUMNS=60", "CLICOLOR_FORCE=1"}} {
			out := withoutColour(output(view, env...))
			if strings.ContainsAny(out, "\x1b\a\r\b\u009b\u202e") || !utf8.ValidString(out) {
				t.Errorf("%s under %q lets a control character through:\n%q", name, env, out)
			}
			if env == nil && !strings.Contains(out, `\x1b[2J\x07`) {
				t.Errorf("%s hides the control characters:\n%s", name, out)
			}
		}
	}
}
