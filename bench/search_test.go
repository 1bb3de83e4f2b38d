package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/testenv"
	"github.com/retake/retake/internal/workspace/tools"
)

// BenchmarkWorkspaceSearch times the first search of newly opened tools in a
// workspace of 10,000 files, against grep -rn for the query's most telling word
// alone, in the C locale and with regard to case. The target is at most grep's time.
func BenchmarkWorkspaceSearch(b *testing.B) {
	grep, dir := testenv.Need(b, "grep"), notesFolder(b, 10_000)
	for _, c := range []struct{ name, query, word string }{
		{"rare", "Helix", "Helix"},
		{"common", "portfolio", "portfolio"},
		{"figures", "Helix 401(k) $1,500", "Helix"},
		{"question", "What is the household's current risk tolerance?", "tolerance"},
	} {
		b.Run(c.name, func(b *testing.B) {
			arguments, err := json.Marshal(map[string]string{"query": c.query})
			check(b, err)
			ours := func() {
				box, err := tools.Open(tools.Config{Dir: dir})
				check(b, err)
				defer box.Close()
				call := run.ToolCall{Name: "search", Arguments: arguments}
				check(b, box.Call(b.Context(), &call))
				if best, _, _ := strings.Cut(call.Result.Text(), "\n"); !strings.Contains(best, c.word) {
					b.Fatalf("the best line is %q", best)
				}
			}
			theirs := func() {
				cmd := exec.CommandContext(b.Context(), grep, "-rn", c.word, ".")
				cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C"}
				_, err := cmd.Output() // grep stops at a file's first match if nobody reads its output
				check(b, err)
			}
			raceSnapshot(b, "grep", 15, func() (_, _ func()) { return ours, theirs })
		})
	}
}

// notesFolder makes a workspace of fictional notes, of 40 lines and about 3 kB each.
func notesFolder(b *testing.B, files int) string {
	common := strings.Fields("the of and to a in that we is for on it with as they will be at this have from or not by but " +
		"meeting account plan review client asked agreed next year month income about their would should could after before")
	topical := strings.Fields("portfolio household current risk tolerance bond equity tax estate college savings mortgage " +
		"insurance rebalance pension trust gift budget cash fund transfer statement adviser Dana’s retirement allocation " +
		"beneficiary withdrawal contribution dividend premium deadline signature custodian quarter market rate loan fee goal")
	dir, random := b.TempDir(), rand.New(rand.NewPCG(1, 2))
	for i := range files {
		var text bytes.Buffer
		for range 40 {
			for range 14 {
				switch n := random.IntN(100); {
				case n < 10:
					text.WriteString(topical[random.IntN(len(topical))] + " ")
				case n < 11:
					fmt.Fprintf(&text, "$%d,%d00, ", 1+random.IntN(90), random.IntN(10))
				default:
					text.WriteString(common[random.IntN(len(common))] + " ")
				}
			}
			text.WriteString("\n")
		}
		if i%1000 == 0 {
			text.WriteString("She pays $1,500 into the Helix 401(k).\n")
		}
		path := filepath.Join(dir, "sources", fmt.Sprint(i%100), fmt.Sprintf("2025-%02d-%02d-note-%d.md", 1+i%12, 1+i%28, i))
		check(b, os.MkdirAll(filepath.Dir(path), 0o755))
		check(b, os.WriteFile(path, text.Bytes(), 0o644))
	}
	return dir
}
