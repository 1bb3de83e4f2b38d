package diff

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1" //nolint:gosec // git names blobs by SHA-1
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// patchContext is the number of equal lines around a hunk's changes.
const patchContext = 3

// Patch writes c's files as a patch that git apply takes in a checkout of run A.
// Git knows neither folders nor any mode but the owner's right to execute, so an
// empty folder and other changes of mode are left out. The files' bytes are
// written as they are, control characters included.
func Patch(ctx context.Context, w io.Writer, src snapshot.Source, c *Comparison) error {
	out := bufio.NewWriter(w) // keeps its first error for Flush
	for _, f := range c.Files {
		before, after, err := f.read(ctx, src)
		if err != nil {
			return fmt.Errorf("write a patch: %w", err)
		}
		a, b := gitFile{gitMode(f.Old), before}, gitFile{gitMode(f.New), after}
		if a.mode != "" && b.mode != "" && f.Old.Kind != f.New.Kind {
			writeFile(out, f, a, gitFile{})
			a = gitFile{}
		}
		writeFile(out, f, a, b)
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("write a patch: %w", err)
	}
	return nil
}

// A gitFile is one side of a path as git sees it. Its mode is empty if it is absent.
type gitFile struct {
	mode string
	data []byte
}

func gitMode(e *run.Entry) string {
	switch {
	case e == nil || e.Kind == run.KindDir:
		return ""
	case e.Kind == run.KindLink:
		return "120000"
	case e.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// id returns git's name for the file's content. A binary patch applies only to
// the content it names.
func (f gitFile) id() []byte {
	if f.mode == "" {
		return make([]byte, sha1.Size)
	}
	h := sha1.New() //nolint:gosec // see the import
	fmt.Fprintf(h, "blob %d\x00", len(f.data))
	h.Write(f.data)
	return h.Sum(nil)
}

func writeFile(out *bufio.Writer, f File, a, b gitFile) {
	sameData := bytes.Equal(a.data, b.data)
	if sameData && a.mode == b.mode {
		return
	}
	nameA, nameB := gitQuote("a/"+f.Path), gitQuote("b/"+f.Path)
	fmt.Fprintf(out, "diff --git %s %s\n", nameA, nameB)
	keptMode := ""
	switch {
	case a.mode == "":
		nameA = "/dev/null"
		fmt.Fprintf(out, "new file mode %s\n", b.mode)
	case b.mode == "":
		nameB = "/dev/null"
		fmt.Fprintf(out, "deleted file mode %s\n", a.mode)
	case a.mode != b.mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", a.mode, b.mode)
		if sameData {
			return
		}
	default:
		keptMode = " " + a.mode
	}
	fmt.Fprintf(out, "index %x..%x%s\n", a.id(), b.id(), keptMode)
	switch {
	case sameData: // an empty file came or went
	case f.Binary:
		fmt.Fprintln(out, "GIT binary patch")
		writeLiteral(out, b.data)
		writeLiteral(out, a.data) // for git apply --reverse
	default:
		fmt.Fprintf(out, "--- %s\n+++ %s\n", nameA, nameB)
		writeHunks(out, lines(string(a.data)), lines(string(b.data)))
	}
}

// gitQuote puts a name in quotes, with C's escapes, unless it is plain ASCII without a space.
func gitQuote(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
		return name
	}
	quoted := []byte{'"'}
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + `"`
}

func writeHunks(out io.Writer, a, b []string) {
	write := func(sign string, lines []string) {
		for _, line := range lines {
			fmt.Fprint(out, sign+line)
			if !strings.HasSuffix(line, "\n") {
				fmt.Fprint(out, "\n\\ No newline at end of file\n")
			}
		}
	}
	for rest := gaps(a, b); len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].a0-rest[n-1].a1 <= 2*patchContext {
			n++
		}
		first, last := rest[0], rest[n-1]
		above, below := min(patchContext, first.a0), min(patchContext, len(a)-last.a1)
		fmt.Fprintf(out, "@@ -%s +%s @@\n", lineRange(first.a0-above, last.a1+below), lineRange(first.b0-above, last.b1+below))
		at := first.a0 - above
		for _, g := range rest[:n] {
			write(" ", a[at:g.a0])
			write("-", a[g.a0:g.a1])
			write("+", b[g.b0:g.b1])
			at = g.a1
		}
		write(" ", a[at:at+below])
		rest = rest[n:]
	}
}

// lineRange writes a hunk's side. An empty one is placed by the line before it.
func lineRange(start, end int) string {
	return fmt.Sprintf("%d,%d", min(start+1, end), end-start)
}

// writeLiteral writes data deflated, in git's base 85: lines of up to 52 bytes,
// each led by a letter that gives its length.
func writeLiteral(out io.Writer, data []byte) {
	const (
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = z.Write(data) // a Buffer takes everything
	_ = z.Close()

	fmt.Fprintf(out, "literal %d\n", len(data))
	var line []byte
	for chunk := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		line = append(line[:0], lengths[len(chunk)-1])
		for group := range slices.Chunk(chunk, 4) {
			var padded [4]byte
			copy(padded[:], group)
			v := binary.BigEndian.Uint32(padded[:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				line = append(line, digits[v/unit%85])
			}
		}
		fmt.Fprintf(out, "%s\n", line)
	}
	fmt.Fprintln(out)
}
