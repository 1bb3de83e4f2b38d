package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/retake/retake/internal/testenv"
	"github.com/retake/retake/internal/workspace/shell"
)

// BenchmarkShell compares a sandboxed bash call with bare bubblewrap, which has
// the same namespaces, and /usr, /proc and /dev for a root. The target is 1.5.
func BenchmarkShell(b *testing.B) {
	if err := shell.Available(b.Context()); err != nil {
		testenv.Missing(b, err.Error())
	}
	bare := []string{"--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"}
	for _, name := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if target, err := os.Readlink(name); err == nil {
			bare = append(bare, "--symlink", target, name)
		} else {
			bare = append(bare, "--ro-bind-try", name, name)
		}
	}
	bare = append(bare, "bash", "-c", "true")

	for _, files := range []int{25, 10_000} {
		b.Run(fmt.Sprintf("files=%d", files), func(b *testing.B) {
			dir := b.TempDir()
			paths := []string{"manifest.json", ".git/HEAD", "logs/agent-log.md", "logs/tool-calls.jsonl", "memory/durable/goal.md", "artifacts/brief.md"}
			for i := range files {
				paths = append(paths, fmt.Sprintf("sources/%d/%d.md", i/100, i))
			}
			for _, p := range paths {
				check(b, os.MkdirAll(filepath.Dir(filepath.Join(dir, p)), 0o755))
				check(b, os.WriteFile(filepath.Join(dir, p), []byte("Fictional text.\n"), 0o644))
			}
			s, err := shell.Open(shell.Config{Dir: dir, Mode: shell.Sandboxed, Scratch: b.TempDir()})
			check(b, err)
			defer s.Close()

			var ours, peer []time.Duration
			for range 200 * b.N {
				start := time.Now()
				result, err := s.Run(b.Context(), "true")
				ours = append(ours, time.Since(start))
				if err != nil || result.Exit != 0 {
					b.Fatal(result, err)
				}
				cmd := exec.Command("bwrap", bare...)
				cmd.Env = []string{"PATH=/usr/bin:/bin"}
				start = time.Now()
				check(b, cmd.Run())
				peer = append(peer, time.Since(start))
			}
			b.ReportMetric(median(ours), "ns/op")
			b.ReportMetric(float64(ours[0]), "first-ns")
			b.ReportMetric(median(ours)/median(peer), "x-bwrap")
		})
	}
}
