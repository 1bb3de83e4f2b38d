//go:build unix

package snapshot

import (
	"testing"

	"github.com/retake/retake/internal/run"
)

func TestDiff(t *testing.T) {
	m := newMemory()
	same, private := m.dir("same", m.file("f", "1")), m.dir("mode", m.file("f", "1"))
	private.Mode = 0o700
	from := m.tree(m.dir("a", m.file("f", "1")), m.file("a.txt", "1"), m.dir("gone", link("l", "x")), m.dir("mode", m.file("f", "1")), same, m.file("swap", "1"))
	to := m.tree(m.dir("a", m.file("f", "2")), m.file("a.txt", "2"), private, m.dir("new"), same, m.dir("swap", m.file("f", "3")))
	changes, err := Diff(t.Context(), m, from, to)
	must(t, err)
	kind := func(e *run.Entry) string {
		if e == nil {
			return "-"
		}
		return string(e.Kind)
	}
	var got []string
	for _, c := range changes {
		got = append(got, kind(c.Old)+kind(c.New)+" "+c.Path)
	}
	equal(t, "changes", got, []string{"ff a.txt", "ff a/f", "d- gone", "l- gone/l", "dd mode", "-d new", "fd swap", "-f swap/f"})
}

func TestDiffSkipsEqualSubtrees(t *testing.T) {
	m := newMemory()
	same := m.dir("same", m.dir("deep", m.file("f", "1")))
	_, err := Diff(t.Context(), m, m.tree(m.file("f", "1"), same), m.tree(m.file("f", "2"), same))
	must(t, err)
	equal(t, "blobs read", m.reads, 2)
}

func TestDamagedSnapshots(t *testing.T) {
	m := newMemory()
	_, err := Diff(t.Context(), m, run.Hash{}, m.add([]byte("text")))
	refused(t, err, "not a tree")

	for size, cause := range map[int64]string{2: "add up", 4: "add up", MaxFileSize + 1: "larger than"} {
		e := m.file("f", "abc")
		e.Size = size
		_, err := ReadFile(t.Context(), m, e)
		refused(t, err, `"f"`, cause)
	}
	_, err = ReadFile(t.Context(), m, m.dir("d"))
	refused(t, err, "not a file")
}
